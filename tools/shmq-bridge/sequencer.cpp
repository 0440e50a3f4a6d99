#include "shmq-bridge/sequencer.hpp"

#include <algorithm>

namespace shmq::bridge {

void Sequencer::add(Delivery delivery) {
  const std::uint64_t sequence = delivery.sequence;
  held_.insert_or_assign(sequence, std::move(delivery));
}

void Sequencer::observe(const Progress& progress, Clock::time_point now) {
  if (held_.empty()) return;
  const std::uint64_t last_held = held_.rbegin()->first;
  // Counted in observations, since time spent frozen or cut off brought no redelivery.
  stuck_for_ += observation_interval;

  // A new leader may not know of the latest deliveries, and its count then proves nothing.
  const bool holds_all_unacked =
      progress.unacked == held_.size() && progress.delivered >= last_held;
  // Two hosts can each be waiting for the other, behind a gap of deleted messages.
  const bool overdue = stuck_for_ > 5 * progress.ack_wait;
  if (holds_all_unacked || overdue) {
    passed_ = std::max(passed_, last_held);
  } else if (shared_ && progress.ack_floor > std::max(passed_, delivered_before_)) {
    // Another host acked what this one never saw. Gaps are then the rule, and no loss.
    shared_until_ = now + progress.ack_wait;
  }
  passed_ = std::max(passed_, progress.ack_floor);
}

std::vector<Delivery> Sequencer::take(Clock::time_point now) {
  std::vector<Delivery> due;
  while (!held_.empty() && (held_.begin()->first <= passed_ + 1 || now < shared_until_)) {
    passed_ = std::max(passed_, held_.begin()->first);
    due.push_back(std::move(held_.extract(held_.begin()).mapped()));
    stuck_for_ = {};
  }
  return due;
}

}  // namespace shmq::bridge
