#pragma once

// How a message looks in NATS. docs/scaling.md has the table.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <shmq/message.hpp>
#include <shmq/options.hpp>

#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

/// `origin` names the queue and the group that the record comes from.
NatsMessage encode(const Record& record, std::string_view origin, const std::string& subject,
                   const char* reply_to);

/// What a stream on disk counts for a message with headers.
std::uint64_t stored_size(natsMsg* message);

/// What a NATS message carries beside its body. It need not have come from a bridge.
struct Envelope {
  explicit Envelope(natsMsg* message);

  /// The result holds views of this object.
  [[nodiscard]] SendOptions send_options() const;

  std::string id;  ///< Empty unless a bridge pushed the message.
  std::string key;
  std::vector<std::pair<std::string, std::string>> headers;
  bool tombstone{};
  bool lost_headers{};  ///< Some were unreadable, or more than a queue takes.
};

inline std::string_view body_of(const natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

}  // namespace shmq::bridge
