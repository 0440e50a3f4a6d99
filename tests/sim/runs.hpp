#pragma once

// Each run has a new machine, in a fork of its own. The first that breaks the contract fails the
// test, and says how to replay it.

#include <map>

#include "sim/world.hpp"

namespace shmq::sim {

/// The environment can name other seeds: SHMQ_SEED the first, and SHMQ_SEEDS how many.
void for_each_seed(std::uint64_t count, const std::function<void()>& director);

enum class Fault : std::uint8_t {
  kill,
  freeze,  ///< Until User::resume.
  stall,   ///< Only that thread, for Ambush::stall_time.
  power_cut,
  segment_loss,
};

/// Strikes a process at one chosen step. Only the first two steps at each place in the code count.
class Ambush {
 public:
  static constexpr Time stall_time = 40ms;

  explicit Ambush(std::uint64_t step) : steps_left_(step) {}

  /// Runs `stretch` in the victim, counting the steps of its `thread`, or of all if that is empty.
  void during(World& world, Fault fault, std::string_view thread,
              const std::function<void()>& stretch);
  /// Waits for the strike.
  void await() const;

 private:
  std::uint64_t steps_left_;
  std::map<Site, unsigned> visits_;
  bool struck_ = false;
};

/// Runs `director` once for each step of its ambush, and for each seed. SHMQ_STEP names one step.
void at_every_step(const std::function<void(Ambush&)>& director, std::uint64_t seeds = 1);

}  // namespace shmq::sim
