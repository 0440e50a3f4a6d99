#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

namespace shmq::os {

using Nanoseconds = std::chrono::nanoseconds;

/// The host's monotonic clock, which reads the same in every time namespace.
std::int64_t monotonic_ns();
/// The same clock at a fifth of the cost, and up to `coarse_lag` behind.
std::int64_t coarse_monotonic_ns();
inline constexpr std::chrono::milliseconds coarse_lag{10};

std::int64_t wall_ns();

/// Finds this process's time namespace. Call it before reading the monotonic clocks.
void calibrate_clocks();

/// The end of a timeout. Zero and endless timeouts read no clock.
class Deadline {
 public:
  explicit Deadline(Nanoseconds timeout) {
    if (timeout.count() <= 0) return;
    end_ns_ = timeout.count() >= endless / 2 ? endless : monotonic_ns() + timeout.count();
  }

  [[nodiscard]] bool is_endless() const { return end_ns_ == endless; }
  [[nodiscard]] bool passed() const { return left().count() == 0; }
  [[nodiscard]] Nanoseconds left() const {
    if (end_ns_ == 0 || is_endless()) return Nanoseconds(end_ns_);
    return Nanoseconds(std::max<std::int64_t>(0, end_ns_ - monotonic_ns()));
  }
  /// This deadline, or `timeout` from now if that is sooner.
  [[nodiscard]] Deadline within(Nanoseconds timeout) const {
    return Deadline(std::min(timeout, left()));
  }

 private:
  static constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();
  std::int64_t end_ns_ = 0;
};

}  // namespace shmq::os
