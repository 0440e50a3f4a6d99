#pragma once

#include <memory>
#include <random>
#include <vector>

#include "faults/storm/workers.hpp"
#include "support/child.hpp"

namespace shmq::storm {

struct Strikes {
  std::uint64_t kills = 0;
  std::uint64_t freezes = 0;
  std::uint64_t of_persister = 0;  ///< Among the two above.
  std::uint64_t outages = 0;
};

/// Sending and consuming processes, and the harm that comes to them.
class Crew {
 public:
  struct Size {
    std::uint64_t senders = lane_count;
    std::uint64_t consumers = 4;
  };

  Crew(Target target, Ledger& ledger, Size size, std::uint64_t seed, Strikes& strikes,
       Acknowledged acknowledged = {});

  /// Waits a moment, then kills and replaces a process, or freezes one.
  void strike();
  /// Kills them all at once and starts them again, with `meanwhile` in between.
  void outage(const std::function<void()>& meanwhile);
  /// Resumes the frozen, and lets the senders finish.
  void calm();
  /// Throws if a process failed.
  void check();

 private:
  using Clock = std::chrono::steady_clock;
  struct Member {
    std::unique_ptr<test::Child> process;
    std::optional<Clock::time_point> frozen_until;
  };

  void start(std::size_t index);
  void kill(std::size_t index);
  void thaw(Clock::time_point now);
  [[nodiscard]] std::optional<std::size_t> find_persister() const;

  Target target_;
  Ledger* ledger_;
  Size size_;
  std::mt19937_64 random_;
  Strikes* strikes_;
  Acknowledged acknowledged_;
  std::vector<Member> members_;
};

}  // namespace shmq::storm
