#pragma once

#include <memory>

#include <shmq/types.hpp>

namespace shmq {

namespace api {
class ManualTime;
struct Access;
}  // namespace api

/// A clock for tests, which moves only when told to. It drives deadlines, delays, timestamps, the
/// dedup window and retention, for every process attached to a queue that was opened with it. The
/// timeouts of calls such as `receive` stay in real time.
///
/// Thread-safe. Copies share one time.
class SHMQ_API ManualClock {
 public:
  /// Starts at the present, rounded down to a second.
  ManualClock();
  explicit ManualClock(TimePoint start);

  [[nodiscard]] TimePoint now() const;

  /// Moves time forward and wakes the consumers for which something became due.
  void advance(Duration step);

 private:
  friend struct api::Access;
  std::shared_ptr<api::ManualTime> time_;
};

}  // namespace shmq
