#pragma once

#include <shmq/inspector.hpp>

#include "log/store.hpp"

namespace shmq::log {

/// Checks every file. What may be a write in progress, or one torn by a crash, is not damage.
Verification verify(const Store& store, bool durable);

}  // namespace shmq::log
