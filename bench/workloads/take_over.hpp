#pragma once

#include "harness/metrics.hpp"

namespace shmq::bench {

/// Two processes send, and the one that runs the persister gets `signal`. Measures the time until
/// the other runs the persister and has finished a send.
Metrics take_over(int signal);

}  // namespace shmq::bench
