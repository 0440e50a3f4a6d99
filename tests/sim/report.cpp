#include "sim/report.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "sim/machine.hpp"

namespace shmq::sim {

const bool tracing = std::getenv("SHMQ_TRACE") != nullptr;

void print_event(std::string_view event) {
  const std::string line = text("{:.6f} {} {}: {}\n", std::chrono::duration<double>(now()).count(),
                                scheduler().process().name, scheduler().thread_name(), event);
  std::fputs(line.c_str(), stderr);
}

void print_stack() {
  std::array<void*, 16> frames{};
  ::backtrace_symbols_fd(frames.data(), ::backtrace(frames.data(), frames.size()), STDERR_FILENO);
}

void fail_run(std::string_view reason) {
  print_event(reason);
  if (tracing) print_stack();
  ::_exit(1);
}

}  // namespace shmq::sim
