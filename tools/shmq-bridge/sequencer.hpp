#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

#include "shmq-bridge/subscription.hpp"

namespace shmq::bridge {

/// Puts deliveries back into the stream's order.
///
/// JetStream hands out a lost delivery again only after its ack wait, and later messages meanwhile.
/// So what follows a gap is held until the gap is filled, or is known to be no loss: its messages
/// were deleted or acked, or went to another host that shares the consumer.
class Sequencer {
 public:
  using Clock = std::chrono::steady_clock;

  /// While anything is held, `observe` is due about this often, and no more often.
  static constexpr std::chrono::milliseconds observation_interval{50};

  /// Unless `shared`, whoever else acks is filling the same queue, and has to be waited for.
  Sequencer(const Progress& start, bool shared)
      : shared_(shared), passed_(start.ack_floor), delivered_before_(start.delivered) {}

  void add(Delivery delivery);
  /// Learns what it can about the gaps.
  void observe(const Progress& progress, Clock::time_point now);
  /// Removes the deliveries whose turn it is. Repeats are among them.
  std::vector<Delivery> take(Clock::time_point now);

  [[nodiscard]] const std::map<std::uint64_t, Delivery>& held() const { return held_; }

 private:
  bool shared_;
  std::map<std::uint64_t, Delivery> held_;
  std::uint64_t passed_;            ///< Nothing up to this sequence is waited for.
  std::uint64_t delivered_before_;  ///< Up to here, an ack may be a killed predecessor's.
  Clock::time_point shared_until_;
  Duration stuck_for_;
};

}  // namespace shmq::bridge
