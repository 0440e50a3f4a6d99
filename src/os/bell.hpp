#pragma once

#include <algorithm>
#include <limits>

#include "os/thread.hpp"

namespace shmq::os {

/// Lets threads of any process sleep until a condition may have changed.
///
/// 1. A sleeper arms the bell, checks its condition, then sleeps. A ringer changes the condition,
///    then rings. One of them sees the other's write.
/// 2. Ringing disarms, so a killed sleeper costs one system call and not one for each ring.
/// 3. A ringer can die before its wake, so no sleep is endless.
class Bell {
 public:
  static constexpr int everyone = std::numeric_limits<int>::max();
  static constexpr Nanoseconds longest_nap = std::chrono::milliseconds(250);

  /// Returns the ticket to sleep on.
  std::uint32_t arm() { return word_.set_bits(armed); }
  void sleep(std::uint32_t ticket, Nanoseconds timeout) const {
    futex_wait(word_, ticket, timeout);
  }

  /// Returns whether it was armed. Wakes nobody.
  bool disarm() {
    for (std::uint32_t word = word_.load(); (word & armed) != 0; word = word_.load()) {
      if (word_.replace(word, word + 1)) return true;
    }
    return false;
  }
  void ring(int sleepers = everyone) {
    if (disarm()) futex_wake(word_, sleepers);
  }
  /// Also wakes those whom an earlier ring left asleep.
  void ring_always() {
    word_.add(2);
    futex_wake(word_, everyone);
  }

  /// Returns false if the deadline passes before `done()` holds.
  template <class Done>
  bool await(const Deadline& deadline, Done&& done) {
    while (!done()) {
      if (deadline.passed()) return false;
      const std::uint32_t ticket = arm();
      if (done()) break;
      sleep(ticket, std::min(deadline.left(), longest_nap));
    }
    return true;
  }

 private:
  static constexpr std::uint32_t armed = 1;
  Atomic<std::uint32_t> word_;
};

inline void sleep_for(Nanoseconds time) {
  Bell().await(Deadline(time), [] { return false; });
}

/// For the threads of one process. It serves them in turn, so a busy one cannot starve another.
class Mutex {
 public:
  bool try_lock() {
    const std::uint32_t turn = serving_.load();
    return next_.replace(turn, turn + 1);
  }
  void lock() {
    const std::uint32_t turn = next_.add(1) - 1;
    released_.await(Deadline(Nanoseconds::max()), [&] { return serving_.load() == turn; });
  }
  void unlock() {
    serving_.add(1);
    released_.ring();
  }

 private:
  Atomic<std::uint32_t> next_;
  Atomic<std::uint32_t> serving_;
  Bell released_;
};

}  // namespace shmq::os
