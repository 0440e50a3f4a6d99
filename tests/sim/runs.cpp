#include "sim/runs.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "sim/machine.hpp"
#include "sim/report.hpp"
#include "support/child.hpp"

namespace shmq::sim {
namespace {

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

/// Returns the exit code of the run, which has a fork to itself.
int run(std::uint64_t seed, const std::function<void()>& director) {
  test::Child child([&] {
    // Against a loop that takes no step.
    ::alarm(150);
    (new Machine(seed))->scheduler.run(director);
  });
  const int exit_code = child.wait();
  if (exit_code == 0) {
    std::fputs(child.err().c_str(), stdout);
    return exit_code;
  }
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  ADD_FAILURE() << child.err() << "It exited with " << exit_code << ". Replay it with: "
                << text("SHMQ_TRACE=1 SHMQ_SEED={} sim_test --gtest_filter={}.{}", seed,
                        test.test_suite_name(), test.name());
  return exit_code;
}

}  // namespace

void for_each_seed(std::uint64_t count, const std::function<void()>& director) {
  const std::uint64_t first = setting("SHMQ_SEED", 0);
  const std::uint64_t end = first + setting("SHMQ_SEEDS", std::getenv("SHMQ_SEED") ? 1 : count);
  for (std::uint64_t seed = first; seed < end && (run(seed, director) == 0);) ++seed;
}

}  // namespace shmq::sim
