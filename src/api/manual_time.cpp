#include "api/manual_time.hpp"

#include <mutex>

namespace shmq {
namespace api {

TimePoint ManualTime::now() {
  const std::lock_guard lock(mutex_);
  return now_;
}

void ManualTime::advance(Duration step) {
  if (step < Duration()) fail(Errc::invalid, "a ManualClock cannot go back; give a positive step");
  const std::lock_guard lock(mutex_);
  now_ += std::min<os::Nanoseconds>(step, TimePoint::max() - now_);
  publish();
}

void ManualTime::drive(const std::shared_ptr<Core>& core) {
  const std::lock_guard lock(mutex_);
  std::erase_if(queues_, [](const std::weak_ptr<Core>& queue) { return queue.expired(); });
  queues_.push_back(core);
  // A queue's time never goes back, so a clock that is behind it catches up.
  now_ = std::max(now_, TimePoint(os::Nanoseconds(core->site().time().wall_ns())));
  publish();
}

void ManualTime::publish() {
  for (const std::weak_ptr<Core>& queue : queues_) {
    const std::shared_ptr<Core> core = queue.lock();
    if (!core || core->is_inherited()) continue;
    shm::Header& header = core->site().header();
    header.manual_now_ns.raise(now_.time_since_epoch().count());
    core->groups().wake_everyone();
    persist::Errand(core->site(), header.tidy).ask();
  }
}

}  // namespace api

ManualClock::ManualClock()
    : ManualClock(
          std::chrono::floor<std::chrono::seconds>(TimePoint(os::Nanoseconds(os::wall_ns())))) {}

ManualClock::ManualClock(TimePoint start) : time_(std::make_shared<api::ManualTime>(start)) {
  if (start < TimePoint()) fail(Errc::invalid, "a ManualClock cannot start before 1970");
}

TimePoint ManualClock::now() const { return api::held(time_).now(); }
void ManualClock::advance(Duration step) { api::held(time_).advance(step); }

}  // namespace shmq
