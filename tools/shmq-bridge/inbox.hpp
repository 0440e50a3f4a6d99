#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <shmq/types.hpp>

#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

/// Where the answers to many requests arrive. A ticket tells which request an answer is to.
///
/// It takes them through a callback. The client's own queue would swallow any empty message with
/// the header `Status: 503`, as if the server had said that nobody listens.
class Inbox {
 public:
  explicit Inbox(const Connection& connection);

  /// The reply subject for the request with this ticket.
  [[nodiscard]] std::string address(std::uint64_t ticket) const;
  /// For a message that was sent to one of the addresses.
  [[nodiscard]] std::uint64_t ticket_of(const natsMsg* answer) const;

  /// All that has arrived, once that is `enough` messages or `wait` is over.
  std::vector<NatsMessage> take(std::size_t enough, Duration wait);

 private:
  struct Tray;

  std::string prefix_;
  std::shared_ptr<Tray> tray_;
  NatsSubscription subscription_;
};

/// Whether the server says that nobody was listening for a request.
bool is_unheard(natsMsg* answer);

}  // namespace shmq::bridge
