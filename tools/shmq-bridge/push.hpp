#pragma once

#include <stop_token>
#include <string>

#include <shmq/queue.hpp>

#include "shmq-bridge/link.hpp"
#include "shmq-bridge/stream.hpp"

namespace shmq::bridge {

struct PushOptions {
  StreamOptions stream{};
  std::string group{};
  bool until_empty{};
};

/// Publishes a group's messages until a stop. With `until_empty`, returns true once none is left.
bool push(const Queue& queue, Link& link, const PushOptions& options, const std::stop_token& stop);

}  // namespace shmq::bridge
