#pragma once

// Ways to get between a process and its kernel. None needs root.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace shmq::test {

/// Makes these calls fail, as a container's seccomp profile does. It holds for the calling thread
/// and those that it starts, for good, as does `intercept`.
void refuse(const std::vector<long>& calls, int error_number);

struct SystemCall {
  long number;
  std::array<std::uint64_t, 6> arguments;
};

/// Holds each of these calls while `answer` runs, on another thread of this process. An errno value
/// or 0 ends the call in place of the kernel, and no value lets it go ahead.
void intercept(const std::vector<long>& calls,
               const std::function<std::optional<int>(const SystemCall&)>& answer);

/// Runs `body` in a child, and calls `before` ahead of each system call that its first thread makes
/// once it has called `start_tracing`. The child is killed there if that returns false. Returns
/// whether `body` ran to its end.
bool trace(const std::function<void()>& body, const std::function<bool(long number)>& before);
void start_tracing();

}  // namespace shmq::test
