#pragma once

#include <functional>

#include "reports.hpp"

namespace shmq::tools {

/// Shows what `look` returns, afresh after each `interval`, until the user quits.
void watch(const std::function<Snapshot()>& look, Duration interval);

}  // namespace shmq::tools
