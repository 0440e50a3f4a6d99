#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <shmq/message.hpp>

#include "shmq-bridge/inbox.hpp"

namespace shmq::bridge {

struct Destination {
  std::string stream{};
  std::string subject{};
  std::uint64_t max_bytes{unlimited};  ///< Of the whole stream.
};

/// The messages that were published and await JetStream's answer. Each is acked once confirmed, and
/// rejected if it can never be. Whatever is left goes back to the queue at no cost in attempts.
class Window {
 public:
  Window(const Connection& connection, Destination destination, std::string origin);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  /// Also false after a failure, while the last answers come in.
  [[nodiscard]] bool has_room() const;

  void publish(Message message);

  /// Waits briefly for answers and settles their messages. Returns whether some came and all went
  /// well. Throws an Outage once nothing more is to be gained by waiting.
  bool collect();

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::optional<Message> message;  ///< Empty once settled.
    std::size_t bytes;
  };

  bool exceeds_stream(natsMsg* message);
  void settle(natsMsg* answer);
  /// Returns whether the message is settled.
  bool judge(Message& message, std::string_view answer);
  void drop_settled();

  const Connection& connection_;
  Destination destination_;
  std::string origin_;
  std::string confirmation_;  ///< How the server begins one.
  Inbox inbox_;
  /// Freeing a message wakes a thread of the client, so small ones are freed in runs.
  std::vector<NatsMessage> published_;

  std::deque<Entry> entries_;
  std::uint64_t first_ticket_{};
  std::size_t bytes_{};
  std::size_t unanswered_{};
  Clock::time_point moved_at_;  ///< When the first entry became the first.
  std::string failure_;
};

}  // namespace shmq::bridge
