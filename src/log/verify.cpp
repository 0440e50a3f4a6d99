#include "log/verify.hpp"

#include "log/reader.hpp"
#include "log/state_file.hpp"
#include "log/tail.hpp"
#include "os/fault.hpp"

namespace shmq::log {
namespace {

Damage bad_bytes(const std::string& file, std::uint64_t position) {
  return {file, 0, 0, text("{} is damaged at byte {}, which cost nothing", file, position)};
}

void verify_small_file(const Store& store, const std::string& name, Verification& result) {
  const std::optional<os::File> file = store.directory().open_file(name, os::Access::read);
  if (!file || file->status().size == 0) return;
  ++result.files;
  result.bytes += file->status().size;
  // The lock file is rewritten in place, so one read can catch it half-way.
  if (!read_twice(*file).both_sound && !read_twice(*file).both_sound) {
    result.damage.push_back({name, 0, 0, text("a copy in {} is damaged", name)});
  }
}

/// A file is known to be synced up to its last proof, so only damage before that counts.
void verify_state_file(const Store& store, const Catalog& catalog, Verification& result) {
  if (std::string damage = load_state(store, catalog).damage; !damage.empty()) {
    result.damage.push_back({catalog.state, 0, 0, std::move(damage)});
    return;
  }
  std::uint64_t proven = 0;
  Scanner prover(store, catalog.state);
  for (auto record = prover.next(0); record; record = prover.next(record->end())) {
    const std::uint64_t both_copies = 2 * record_size(record->header.payload_size);
    if (record->header.offset == 0) proven = both_copies;
    if ((record->header.flags & after_sync) != 0) proven = std::max(proven, record->position);
  }
  Scanner scanner(store, catalog.state);
  for (std::uint64_t position = 0; position < proven;) {
    const std::optional<Scanner::Record> record = scanner.next(position);
    if (!record || record->position != position || !scanner.payload(*record)) {
      result.damage.push_back(bad_bytes(catalog.state, position));
    }
    position = record ? record->end() : proven;
  }
  ++result.files;
  result.bytes += proven;
}

void verify_log_file(const Store& store, const Span& span, Offset end, Verification& result) {
  Offset expected = span.first;
  const auto lose_until = [&](Offset until) {
    Reader reader(store);
    wire::Message message;
    reader.read(expected, until, message);
    result.damage.push_back({span.file, expected, until, reader.describe_damage(expected, until)});
    expected = until;
  };
  std::uint64_t position = 0;
  if (span.fate == Span::stored) {
    Scanner scanner(store, span.file);
    while (expected < end) {
      const std::optional<Scanner::Record> record = scanner.next(position);
      if (!record) break;
      if (record->header.offset > expected) {
        lose_until(std::min(record->header.offset, end));
      } else if (record->position != position) {
        result.damage.push_back(bad_bytes(span.file, position));
      }
      position = record->end();
      if (expected == end || !scanner.payload(*record)) continue;
      expected = std::max(expected, scanner.end_offset(*record));
      if (record->header.kind == Kind::message) ++result.messages;
    }
    ++result.files;
  }
  if (expected < end) lose_until(end);
  result.bytes += position;
}

Verification verify_as_listed(const Store& store, bool durable) {
  Verification result;
  verify_small_file(store, config_name, result);
  verify_small_file(store, lock_name, result);
  if (!durable) return result;

  const Checkpoint saved = load_state(store, store.catalog()).checkpoint;
  const Catalog catalog = store.catalog();
  verify_state_file(store, catalog, result);
  const Span& last = catalog.spans.back();
  const Offset end = find_tail(store, last, saved.marks.synced).end;
  for (const Span& span : catalog.spans) {
    if (span.fate != Span::stored && span.fate != Span::missing) continue;
    try {
      verify_log_file(store, span, std::min(span.end, end), result);
    } catch (const Error& error) {
      // On a live queue retention may take the file meanwhile.
      if (error.code() != Errc::not_found) throw;
    }
  }
  if (last.fate == Span::missing && last.first == end) {
    result.damage.push_back({{}, end, end, "the last log file is missing"});
  }
  return result;
}

}  // namespace

Verification verify(const Store& store, bool durable) {
  while (true) {
    try {
      return verify_as_listed(store, durable);
    } catch (const Error& error) {
      if (error.code() != Errc::not_found) throw;
    }
  }
}

}  // namespace shmq::log
