#pragma once

#include <cstdint>
#include <string>

#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

/// Where the answers to many requests arrive. A ticket tells which request an answer is to.
class Inbox {
 public:
  explicit Inbox(const Connection& connection);

  /// The reply subject for the request with this ticket.
  [[nodiscard]] std::string address(std::uint64_t ticket) const;
  /// For a message that was sent to one of the addresses.
  [[nodiscard]] std::uint64_t ticket_of(const natsMsg* answer) const;

  /// NATS_NO_RESPONDERS stands for one request that nobody was listening for.
  natsStatus next(NatsMessage& message, std::int64_t wait_ms) const;

 private:
  std::string prefix_;
  NatsSubscription subscription_;
};

}  // namespace shmq::bridge
