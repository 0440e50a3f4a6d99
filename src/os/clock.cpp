#include "os/clock.hpp"

#include <atomic>
#include <ctime>
#include <fstream>
#include <string>

namespace shmq::os {
namespace {

constexpr std::int64_t ns_per_second = 1'000'000'000;

std::atomic<std::int64_t> namespace_offset_ns{0};

std::int64_t read_ns(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return now.tv_sec * ns_per_second + now.tv_nsec;
}

}  // namespace

std::int64_t monotonic_ns() { return read_ns(CLOCK_MONOTONIC) - namespace_offset_ns; }
std::int64_t coarse_monotonic_ns() { return read_ns(CLOCK_MONOTONIC_COARSE) - namespace_offset_ns; }
std::int64_t wall_ns() { return read_ns(CLOCK_REALTIME); }

void calibrate_clocks() {
  std::ifstream offsets("/proc/self/timens_offsets");
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t ns = 0;
  while (offsets >> clock >> seconds >> ns) {
    if (clock == "monotonic") namespace_offset_ns = seconds * ns_per_second + ns;
  }
}

}  // namespace shmq::os
