#pragma once

#include "harness/metrics.hpp"
#include "peers/peer.hpp"

namespace shmq::bench {

/// Senders send for a time, and receivers check and ack. The rate counts until the last ack.
struct Flow {
  std::size_t bytes{};
  std::size_t batch{1};
  std::size_t senders{1};
  /// With none, the rate counts until the last send, and the messages are read back afterwards.
  std::size_t receivers{1};
  /// If set, a sender keeps this pace, sending what is due together, up to `batch`. The latency is
  /// then from when a message was due until it was received.
  int per_second{};
  bool time_sends{};  ///< The latency is that of a send.
  bool timeline{};    ///< Adds each second's rate and slowest send.
};

Metrics run(const Flow& flow, const PeerFactory& make_peer, Seconds time);

}  // namespace shmq::bench
