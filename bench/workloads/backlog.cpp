#include "workloads/backlog.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "harness/crew.hpp"
#include "workloads/session.hpp"

namespace shmq::bench {
namespace {

constexpr std::size_t message_bytes = 1024;
constexpr std::size_t piece_bytes = 4 << 20;

Metrics rate_since(Clock::time_point start, std::size_t messages) {
  return {{"per_s", static_cast<double>(messages) / seconds_since(start)}};
}

void leave_cold_backlog(const test::Scratch& scratch, std::size_t messages, Accounts& accounts) {
  in_process([&] {
    Session(open_queue(scratch), message_bytes, accounts).send(messages);
    return Metrics{};
  });
  evict(scratch.path());
}

}  // namespace

Metrics backlog_memory(std::size_t messages) {
  const test::Scratch scratch;
  return in_process([&] {
    Accounts accounts;
    Session session(open_queue(scratch), message_bytes, accounts);
    const Clock::time_point start = Clock::now();
    session.send(messages);
    session.hold(1);
    session.drain();
    Metrics metrics = rate_since(start, messages);
    metrics["resident_bytes"] = proc_field("/proc/self/status", "VmHWM:") * 1024;
    return metrics;
  });
}

Metrics cold_drain(std::size_t messages) {
  const test::Scratch scratch;
  const auto accounts = make_interprocess<Accounts>();
  leave_cold_backlog(scratch, messages, *accounts);
  return in_process([&] {
    Session session(open_queue(scratch), message_bytes, *accounts);
    const Clock::time_point start = Clock::now();
    session.drain();
    return rate_since(start, messages);
  });
}

Metrics cold_read(std::size_t messages, bool direct) {
  const test::Scratch scratch;
  leave_cold_backlog(scratch, messages, *make_interprocess<Accounts>());
  const auto piece = make_interprocess<std::array<char, piece_bytes>>();  // Aligned to a page.
  const Clock::time_point start = Clock::now();
  std::size_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch.path())) {
    if (entry.path().extension() != ".log") continue;
    const Descriptor file(::open(entry.path().c_str(), O_RDONLY | (direct ? O_DIRECT : 0)), "open");
    ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    while (const ssize_t size = or_throw(::read(file.get(), piece->data(), piece_bytes), "read")) {
      bytes += size;
    }
  }
  if (bytes < messages * message_bytes) throw std::runtime_error("the log files were not all read");
  return rate_since(start, messages);
}

Metrics reopen_after_crash(std::size_t messages) {
  const test::Scratch scratch;
  const auto accounts = make_interprocess<Accounts>();
  {
    Crew killed;
    killed.start([&] {
      Session session(open_queue(scratch), message_bytes, *accounts);
      session.send(messages);
      killed.ready();
      Crew::linger();
    });
    killed.await_ready();
  }
  scratch.drop_segments();
  evict(scratch.path());
  const double disk_bytes = directory_bytes(scratch.path());
  return in_process([&] {
    const auto bytes_read = [] { return proc_field("/proc/self/io", "read_bytes:"); };
    const double read_before = bytes_read();
    const Clock::time_point start = Clock::now();
    const Queue queue = open_queue(scratch);
    Metrics metrics{{"time_s", seconds_since(start)},
                    {"read_bytes", bytes_read() - read_before},
                    {"disk_bytes", disk_bytes}};
    metrics["read_share"] = metrics["read_bytes"] / disk_bytes;
    Session(queue, message_bytes, *accounts).drain();
    return metrics;
  });
}

}  // namespace shmq::bench
