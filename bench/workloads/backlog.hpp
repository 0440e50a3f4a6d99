#pragma once

#include "harness/metrics.hpp"

// Backlogs of 1 KiB messages in a durable queue.

namespace shmq::bench {

/// One process sends them all, then drains them while the first stays in flight.
Metrics backlog_memory(std::size_t messages);

/// Drains a closed queue whose files are not in the page cache.
Metrics cold_drain(std::size_t messages);
/// The limit for that: reading the same files from start to end.
Metrics cold_read(std::size_t messages, bool direct);

/// Opens a queue after a kill, with no segment and nothing in the page cache.
Metrics reopen_after_crash(std::size_t messages);

}  // namespace shmq::bench
