#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "harness/metrics.hpp"
#include "harness/system.hpp"
#include "support/child.hpp"

namespace shmq::bench {

/// Set by a signal. A short trial then ends as usual and a long one throws, so that processes and
/// files are cleaned up either way.
inline std::atomic<bool> interrupted;

/// The processes of one trial. They are killed with the object.
///
/// The process that owns the crew only directs it, and opens no queue itself. Its waits throw what
/// a member threw.
class Crew {
 public:
  test::Child& start(const std::function<void()>& body);

  /// For a member: says that it has opened what it needs.
  void ready() { ++*ready_; }
  /// For a member: keeps what it has open until the trial ends.
  [[noreturn]] static void linger();

  void await_ready();
  void await(const std::string& what, const std::function<bool()>& condition);
  void await_exit(test::Child& member);
  void let_run(Seconds time);

  [[nodiscard]] double cpu_seconds() const;

 private:
  void check();

  std::shared_ptr<std::atomic<std::size_t>> ready_ = make_interprocess<std::atomic<std::size_t>>();
  Clock::time_point formed_ = Clock::now();
  std::list<test::Child> members_;
};

/// Runs `body` in a process of its own, and returns what it measured.
Metrics in_process(const std::function<Metrics()>& body);

/// A peer's server, which is stopped with the object.
class Server {
 public:
  /// Returns once `serving` holds for what the server has printed.
  Server(const std::vector<std::string>& command,
         const std::function<bool(const std::string& output)>& serving);
  /// Returns once the server listens on a Unix socket.
  Server(const std::vector<std::string>& command, const std::string& socket);
  ~Server();

  [[nodiscard]] double cpu_seconds() const { return bench::cpu_seconds(process_.pid()); }

 private:
  test::Child process_;
};

}  // namespace shmq::bench
