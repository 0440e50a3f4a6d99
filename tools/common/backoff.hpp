#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>

#include <shmq/types.hpp>

namespace shmq::tools {

/// Paces the retries of a program that runs unattended, and reports trouble without flooding a log.
class Backoff {
 public:
  explicit Backoff(std::stop_token stop) : stop_(std::move(stop)) {}

  /// Says why, unless it said so lately, and sleeps for longer each time. Returns false on a stop.
  bool wait(std::string_view reason);
  /// Ends the trouble, if there was any, and says so.
  void reset();

 private:
  std::stop_token stop_;
  Duration pause_;
  std::string reason_;
  std::chrono::steady_clock::time_point said_at_;
};

/// Whether a send failed only for want of room, which consumers will make.
bool is_out_of_room(const std::system_error& error);

}  // namespace shmq::tools
