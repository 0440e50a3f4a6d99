#include "persist/space.hpp"

#include "log/format.hpp"
#include "shm/pages.hpp"
#include "shm/ring.hpp"

namespace shmq::persist {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;

std::uint64_t less(std::uint64_t amount, std::uint64_t taken) {
  return amount - std::min(amount, taken);
}

std::uint64_t unsynced_bytes(const Site& site) {
  const shm::Ring ring(site.segment);
  const shm::Pages pages(site.segment);
  std::uint64_t bytes = 0;
  for (Offset offset = ring.mark(), head = ring.head(); offset < head; ++offset) {
    if (const auto envelope = pages.read_envelope(ring.locate(offset), offset)) {
      bytes += log::record_size(envelope->message_size());
    }
  }
  return bytes;
}

}  // namespace

std::uint64_t log_file_limit(const Site& site) {
  const shm::Tunables& tunables = site.header().tunables;
  const std::uint64_t history = tunables.retention_bytes.load();
  const std::uint64_t disk = site.store.directory().space().total_bytes;
  // A short history needs small files, but a long backlog must not be kept in countless ones.
  const std::uint64_t fine = std::max({mebibyte, history / 4, site.header().log_bytes.load() / 16});
  return std::min({64 * mebibyte, tunables.max_bytes.load() / 8, std::max(mebibyte, disk / 16),
                   history == 0 ? unlimited : fine});
}

std::uint64_t reserve_wanted(const Site& site) {
  const std::uint64_t disk = site.store.directory().space().total_bytes;
  const std::uint64_t snapshot = std::min(site.header().snapshot_bytes.load(), disk);
  // Recovery copies up to one batch, and the groups' state is rewritten beside its old file.
  const shm::Tunables& tunables = site.header().tunables;
  const std::uint64_t batch =
      std::min(3 * mebibyte + tunables.max_message_bytes.load(), tunables.max_bytes.load());
  const std::uint64_t copy = site.stored_settings.compacted ? log_file_limit(site) : 0;
  return std::min(disk / 8, batch + copy + mebibyte + 2 * snapshot / mebibyte * mebibyte);
}

std::uint64_t log_room(const Site& site, std::uint64_t log_bytes) {
  const os::DiskSpace disk = site.store.directory().space();
  const std::uint64_t margin = std::min(2 * mebibyte, disk.total_bytes / 16);
  const std::uint64_t owed = less(reserve_wanted(site), site.store.size_of(log::reserve_name));
  // Some file systems, ramfs for one, report no size at all.
  const std::uint64_t on_disk =
      disk.total_bytes == 0 ? unlimited / 4 : less(disk.free_bytes, margin + owed);
  return std::min(on_disk, less(site.header().tunables.max_bytes.load(), log_bytes));
}

std::uint64_t grant_room(const Site& site, const std::function<std::uint64_t()>& measure_log,
                         std::uint64_t most) {
  // In this order a message that moves on meanwhile is counted twice, and never missed. Only those
  // admitted and not yet published are: one for each sender, or none if that sender was killed.
  const std::uint64_t admitted = site.header().admitted_bytes.load();
  const std::uint64_t unsynced = unsynced_bytes(site);
  const std::uint64_t log_bytes = measure_log();
  const std::uint64_t room = std::min(most, less(log_room(site, log_bytes), unsynced));
  site.header().log_bytes.store(log_bytes);
  site.header().allowed_bytes.store(admitted + room);
  return room;
}

std::uint64_t measure_log(const log::Store& store, const log::Catalog& catalog) {
  std::uint64_t bytes = 0;
  for (const log::Span& span : catalog.spans) {
    if (span.fate == log::Span::stored) bytes += store.size_of(span.file);
  }
  return bytes;
}

}  // namespace shmq::persist
