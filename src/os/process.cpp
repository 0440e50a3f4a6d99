#include "os/process.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>

#include "os/fault.hpp"

namespace shmq::os {

std::uint32_t fork_count = 0;

std::int32_t process_id() { return ::getpid(); }
std::string process_name() { return program_invocation_short_name; }
std::uint32_t user_id() { return ::geteuid(); }

std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (TEMP_FAILURE_RETRY(::getrandom(&bits, sizeof bits, 0)) < 0) {
    throw system_fault(errno, "get random bytes");
  }
  return bits;
}

}  // namespace shmq::os
