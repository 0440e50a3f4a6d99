#include "persist/committer.hpp"

#include "log/tail.hpp"
#include "os/fault.hpp"
#include "persist/space.hpp"
#include "shm/groups.hpp"

namespace shmq::persist {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t max_batch_bytes = 2 << 20;
constexpr Offset max_senders_awaited = 64;
/// A passing fault is hidden from the senders by trying this often, in a new file each time.
constexpr unsigned quiet_attempts = 3;

}  // namespace

Committer::Committer(const Site& site, shm::PeerId self, const QueueOptions& options)
    : site_(&site),
      self_(self),
      direct_io_(options.direct_io.value_or(true)),
      engine_(options.io_engine),
      ring_(site.segment),
      pages_(site.segment),
      ids_(site.segment) {}

template <class Step>
bool Committer::attempt(Step step) noexcept {
  const shm::Mark mark = site_->header().mark.load();
  const bool is_persister = mark.persister == self_ && site_->header().removed.load() == 0;
  if (!is_persister || mark.epoch != mark_.epoch) drop_file();
  mark_ = mark;
  if (!is_persister || !retry_at_.passed()) return false;
  try {
    if (!open_) open_file();
    step();
    return true;
  } catch (const std::exception& fault) {
    drop_file();
    note_failure(error_number_of(fault));
    return false;
  }
}

void Committer::note_failure(int error_number) {
  // Losing the role can look like any fault, and is none.
  if (!Tenure{site_, self_, mark_.epoch}.holds() || ++failures_ < quiet_attempts) return;
  retry_at_ = os::Deadline(10ms * (1 << std::min(failures_ - quiet_attempts, 5U)));
  site_->header().log_error.store(error_number);
  site_->header().visible.ring();
  site_->header().tidy.wanted.ring();
}

void Committer::open_file() {
  const log::Span last = site_->store.catalog().spans.back();
  if (failures_ == 0 && last.fate == log::Span::stored && last.stamp.epoch == mark_.epoch) {
    const log::Tail tail = log::find_tail(site_->store, last, mark_.offset);
    if (tail.opening && tail.end == mark_.offset &&
        adopt_file(last, tail.opening->position, tail.opening->seal_position)) {
      return;
    }
  }
  create_file();
}

void Committer::create_file() {
  const log::Store& store = site_->store;
  drop_file();
  const log::Stamp stamp = store.catalog().next_log_stamp(mark_.offset, mark_.epoch);
  const std::string name = log::log_name(mark_.offset, stamp);
  store.with_reserve([&] { store.create(name, mark_.epoch); });
  if (!adopt_file({mark_.offset, log::no_end, log::Span::stored, name, stamp}, 0, 0)) {
    throw system_fault(EBUSY, text("open {}", name));
  }
}

bool Committer::adopt_file(const log::Span& span, std::uint64_t position,
                           std::uint64_t rewrite_from) {
  std::optional<os::File> file = site_->store.directory().open_file(span.file, os::Access::write);
  // The lock outlasts this process for as long as its writes do, which recovery needs to know.
  if (!file || !file->try_lock(0, os::Lock::exclusive)) return false;
  open_ = std::make_unique<OpenFile>(std::move(*file), site_->store, position, rewrite_from);
  open_->first = span.first;
  open_->limit = log_file_limit(*site_);
  const bool direct = direct_io_ && open_->appender.use_direct_io();
  site_->header().statistics.used_direct_io.store(direct ? 1 : 0);
  return true;
}

void Committer::drop_file() noexcept {
  if (!open_) return;
  try {
    open_->file.truncate(open_->appender.synced_size());
  } catch (const std::exception&) {
    // That only would have saved space.
  }
  open_.reset();
  spare_bytes_.store(0);
}

bool Committer::commit(Caller caller) noexcept {
  return attempt([&] {
    write_batch(caller);
    failures_ = 0;
    if (site_->header().log_error.load() != 0) site_->header().log_error.store(0);
  });
}

// The senders that one sync releases tend to send again at once. Without a moment's wait for them,
// they would settle into two halves that each sit out the other's sync.
Offset Committer::gather() const {
  Offset head = ring_.head_from(mark_.offset);
  while (head > mark_.offset && head < expected_head_ && !expected_by_.passed()) {
    os::yield();
    head = ring_.head_from(head);
  }
  return head;
}

void Committer::write_batch(Caller caller) {
  const Offset head = gather();
  if (head == mark_.offset) return;
  if (open_->appender.size() >= open_->limit && open_->first < mark_.offset) create_file();

  log::Appender& appender = open_->appender;
  Offset end = mark_.offset;
  do {
    const shm::Location location = ring_.locate(end);
    const std::optional<wire::Envelope> envelope = pages_.read_envelope(location, end);
    if (!envelope || !pages_.read(location, end, 0, appender.start(envelope->message_size()))) {
      shm::fail_scribbled();
    }
    appender.finish(log::Kind::message, end++, envelope->message_size());
  } while (end < head && appender.batch_bytes() < max_batch_bytes &&
           appender.size() < open_->limit);

  ids_.catch_up(end, scratch_);
  sync(caller);
  open_->sealed = false;
  const os::Nanoseconds sync_time(site_->header().statistics.recent_ns.load());
  expected_head_ =
      end - mark_.offset <= max_senders_awaited ? ring_.head_from(end) + (end - mark_.offset) : 0;
  expected_by_ = os::Deadline(std::min<os::Nanoseconds>(sync_time, 250us));
  if (!site_->header().mark.replace(mark_, {end, mark_.epoch, self_})) return drop_file();
  mark_.offset = end;
  shm::Groups(site_->segment).announce_messages();
}

void Committer::sync(Caller caller) {
  shm::Header& header = site_->header();
  log::Appender& appender = open_->appender;
  const std::uint64_t admitted = header.admitted_bytes.load();
  const std::uint64_t room = std::max(header.allowed_bytes.load(), admitted) - admitted;
  const std::uint64_t left_in_file = std::max(open_->limit, appender.size()) - appender.size();
  // io_uring would give each of the application's sending threads a kernel worker, for no gain.
  const IoEngine engine =
      engine_.value_or(caller == Caller::sender ? IoEngine::pwrite : IoEngine::io_uring);
  std::optional<os::SyncedWriter>& writer = writers_.at(static_cast<std::size_t>(engine));
  if (!writer) writer.emplace(engine);

  const std::int64_t start_ns = os::monotonic_ns();
  appender.sync(*writer, failures_ == 0 ? std::min(room / 2, left_in_file) : 0);
  const std::int64_t took_ns = os::monotonic_ns() - start_ns;
  spare_bytes_.store(appender.spare_bytes());

  shm::LogStatistics& statistics = header.statistics;
  const std::int64_t recent_ns =
      statistics.syncs.add(1) == 1 ? took_ns : statistics.recent_ns.load();
  statistics.recent_ns.store(recent_ns - recent_ns / 8 + took_ns / 8);
  statistics.total_ns.add(took_ns);
  statistics.max_ns.raise(took_ns);
  statistics.used_io_uring.store(writer->engine() == IoEngine::io_uring ? 1 : 0);
}

void Committer::seal() noexcept {
  attempt([this] {
    open_->limit = log_file_limit(*site_);
    if (open_->sealed) return;
    open_->appender.add(log::Kind::seal, mark_.offset);
    sync(Caller::persister);
    open_->sealed = true;
  });
}

void Committer::roll() {
  attempt([this] {
    if (open_->first < mark_.offset) create_file();
  });
}

bool Committer::close() noexcept {
  seal();
  const bool clean = open_ && open_->sealed;
  drop_file();
  return clean;
}

}  // namespace shmq::persist
