#pragma once

#include "sim/world.hpp"

namespace shmq::sim {

/// Ends a run, after the faults have stopped: empties every group, checks that nothing was lost,
/// and that the queue is sound, takes sends and closes clean. No other process is alive.
void audit(World& world);

/// Checks that an empty queue with a waiting consumer costs next to nothing.
void audit_idling(World& world);

}  // namespace shmq::sim
