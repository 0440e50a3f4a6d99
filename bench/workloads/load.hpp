#pragma once

#include <shmq/options.hpp>

#include "harness/metrics.hpp"

namespace shmq::bench {

/// What a queue carries while it is measured.
struct Load {
  Durability durability{};
  std::size_t bytes{64};
  std::size_t in_flight{};
  std::size_t backlog{};
  std::size_t bystanders{};  ///< Processes that have a producer and a consumer, and use neither.
};

/// The rate at which one process sends, receives and acks, a thousand messages at a time.
Metrics rate_under(const Load& load, Seconds time);

/// The CPU used by a process that has sent and one that waits in `receive`, together.
Metrics idle_under(const Load& load, Seconds time);

}  // namespace shmq::bench
