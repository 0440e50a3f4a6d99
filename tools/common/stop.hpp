#pragma once

#include <stop_token>

#include <shmq/types.hpp>

namespace shmq::tools {

/// From the first call on, SIGINT and SIGTERM request a stop on the result. The same signal a
/// second time ends the process at once.
std::stop_token stop_on_signals();

/// Returns false, early, once a stop is requested.
bool sleep_unless_stopped(const std::stop_token& stop, Duration time);

}  // namespace shmq::tools
