#include "sim/runs.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "support/child.hpp"

namespace shmq::sim {
namespace {

/// The exit code of a run whose stretch ended before the step of its ambush.
constexpr int out_of_steps = 3;

std::optional<std::uint64_t> setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return std::stoull(value);
}

/// Returns whether it ran to its end.
bool run(std::uint64_t seed, std::string_view place, const std::function<void()>& director) {
  test::Child child([&] {
    // Against a loop that takes no step.
    ::alarm(150);
    (new Machine(seed))->scheduler.run(director);
  });
  const int exit_code = child.wait();
  if (exit_code == 0) std::fputs(child.err().c_str(), stdout);
  if (exit_code == 0 || exit_code == out_of_steps) return exit_code == 0;

  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  ADD_FAILURE() << child.err()
                << text(
                       "It exited with {}. To replay it: SHMQ_TRACE=1 SHMQ_SEED={} {}sim_test "
                       "--gtest_filter={}.{}",
                       exit_code, seed, place, test.test_suite_name(), test.name());
  return false;
}

void over_seeds(std::uint64_t count, const std::function<void(std::uint64_t)>& call) {
  const std::optional<std::uint64_t> first = setting("SHMQ_SEED");
  const std::uint64_t end = first.value_or(0) + setting("SHMQ_SEEDS").value_or(first ? 1 : count);
  for (std::uint64_t seed = first.value_or(0); seed < end && !testing::Test::HasFailure(); ++seed) {
    call(seed);
  }
}

}  // namespace

void for_each_seed(std::uint64_t count, const std::function<void()>& director) {
  over_seeds(count, [&](std::uint64_t seed) { run(seed, "", director); });
}

void Ambush::during(World& world, Fault fault, std::string_view thread,
                    const std::function<void()>& stretch) {
  Process& victim = scheduler().process();
  scheduler().on_step = [=, this, &world, &victim](Site site) {
    if (struck_ || &scheduler().process() != &victim ||
        !scheduler().thread_name().ends_with(thread) || ++visits_[site] > 2 || steps_left_-- > 0) {
      return;
    }
    struck_ = true;
    scheduler().wake(this, 1);
    if (tracing) print_stack();
    if (fault == Fault::kill) world.kill(victim);
    if (fault == Fault::freeze) world.freeze(victim, 1h);
    if (fault == Fault::stall) World::stall(stall_time);
    if (fault == Fault::power_cut) world.cut_power();
    if (fault == Fault::segment_loss) world.lose_segment();
  };
  stretch();
  if (!struck_) ::_exit(out_of_steps);
}

void Ambush::await() const {
  if (!struck_) scheduler().wait(this, 10min);
  require(struck_, "point 7: the victim is stuck");
}

void at_every_step(const std::function<void(Ambush&)>& director, std::uint64_t seeds) {
  over_seeds(seeds, [&](std::uint64_t seed) {
    const auto run_step = [&](std::uint64_t step) {
      Ambush ambush(step);
      return run(seed, text("SHMQ_STEP={} ", step), [&] { director(ambush); });
    };
    if (const std::optional<std::uint64_t> only = setting("SHMQ_STEP")) {
      run_step(*only);
      return;
    }
    std::uint64_t step = 0;
    while (run_step(step)) ++step;
    EXPECT_TRUE(step > 0) << "The ambush saw no step.";
    std::printf("Struck at %lu steps.\n", step);
  });
}

}  // namespace shmq::sim
