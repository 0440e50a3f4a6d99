#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "os/fault.hpp"
#include "os/file.hpp"

namespace shmq::os {

[[noreturn]] inline void throw_errno(std::string_view verb, std::string_view name) {
  const int error_number = errno;
  throw system_fault(error_number, text("{} {}", verb, quote(name)));
}

/// Repeats an interrupted call, and throws if it fails.
template <class Call>
auto checked(std::string_view verb, std::string_view name, Call call) {
  const auto result = TEMP_FAILURE_RETRY(call());
  if (result < 0) throw_errno(verb, name);
  return result;
}

FileStatus status_of(int fd, std::string_view name);

}  // namespace shmq::os
