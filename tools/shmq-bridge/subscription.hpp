#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <shmq/types.hpp>

#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

struct Delivery {
  std::uint64_t sequence{};  ///< In the stream.
  std::int64_t stored_at{};  ///< The stream's timestamp.
  bool repeated{};
  NatsMessage message{};
};

/// How far a JetStream consumer is, over all the hosts that pull from it.
struct Progress {
  std::uint64_t ack_floor{};  ///< Every sequence up to this one is acked.
  std::uint64_t delivered{};  ///< The highest sequence handed out.
  std::uint64_t unacked{};
  std::uint64_t undelivered{};
  Duration ack_wait{};  ///< After this, an unacked message is handed out again.
};

/// Pulls from a durable JetStream consumer, which it creates if need be.
class Subscription {
 public:
  static constexpr int max_batch = 2048;

  Subscription(const Connection& connection, std::string stream, std::string consumer);

  /// Waits for the first message only.
  std::vector<Delivery> fetch(int limit, Duration wait);
  [[nodiscard]] Progress progress() const;

 private:
  using Info = Owned<jsConsumerInfo, jsConsumerInfo_Destroy>;

  [[nodiscard]] Info find() const;
  [[nodiscard]] Info create() const;

  const Connection& connection_;
  std::string stream_;
  std::string consumer_;
  NatsSubscription subscription_;
};

}  // namespace shmq::bridge
