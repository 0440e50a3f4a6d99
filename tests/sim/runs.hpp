#pragma once

#include <cstdint>
#include <functional>

namespace shmq::sim {

/// Runs `director` on a new machine for each of `count` seeds, and fails the test at the first that
/// breaks the contract. The environment can name other seeds: SHMQ_SEED the first, and SHMQ_SEEDS
/// how many.
void for_each_seed(std::uint64_t count, const std::function<void()>& director);

}  // namespace shmq::sim
