#pragma once

#include <stop_token>
#include <string>

namespace shmq::outbox {

struct RelayOptions {
  std::string database{};
  std::string directory{};
  std::string table{"outbox"};
  bool until_empty{};
};

/// Moves rows into the queue until a stop. With `until_empty`, returns true once none is left.
bool relay(const RelayOptions& options, const std::stop_token& stop);

}  // namespace shmq::outbox
