#pragma once

#include <string>
#include <vector>

#include "cases.hpp"

namespace shmq::bench {

/// Runs the cases through Google Benchmark, showing each trial, and writes its JSON to `json_file`
/// unless that is empty. Returns whether every trial ran and passed its checks.
bool run_cases(const std::vector<Case>& cases, Seconds trial_time, const std::string& json_file);

}  // namespace shmq::bench
