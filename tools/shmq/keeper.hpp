#pragma once

// The process between `shmq work` and one job. It outlives a killed `shmq work` just long enough to
// kill the job and all of its descendants, which the kernel's parent-death signal does not reach.
//
// It is this program again, started under another name with a socket as its `channel`:
// a byte from the other end terminates the job, and end of file kills it.

#include <string_view>

namespace shmq::tools::keeper {

inline constexpr std::string_view name = "job-keeper";
inline constexpr int channel = 3;

/// The first one sent counts.
struct Report {
  int start_error;  ///< An errno value if the job never ran, or else 0.
  int status;       ///< As from waitpid.
};

/// Runs the job, and reports once nothing is left of it.
[[noreturn]] void run(const char* program, char** arguments);

}  // namespace shmq::tools::keeper
