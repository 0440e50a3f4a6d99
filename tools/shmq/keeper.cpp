#include "keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>

namespace shmq::tools::keeper {
namespace {

[[noreturn]] void exit_with(const Report& report) {
  ::send(channel, &report, sizeof report, MSG_NOSIGNAL);
  ::_exit(0);
}

int or_not_started(int result) {
  if (result < 0) exit_with({.start_error = errno, .status = 0});
  return result;
}

pid_t start(const char* program, char** arguments) {
  const pid_t job = or_not_started(::fork());
  ::setpgid(job, 0);  // In both processes, since either may run first.
  if (job == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    or_not_started(::execv(program, arguments));
  }
  return job;
}

// Returns the job's status. Reaps the orphans that it leaves meanwhile.
int supervise(pid_t job, int child_signals) {
  std::array<pollfd, 2> sources{{{child_signals, POLLIN, 0}, {channel, POLLIN, 0}}};
  for (;;) {
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == job) return status;
    }
    if (::poll(sources.data(), sources.size(), -1) < 0) continue;
    signalfd_siginfo info{};
    if (sources[0].revents != 0 && ::read(child_signals, &info, sizeof info) > 0) continue;
    if (char order = 0; ::recv(channel, &order, 1, 0) > 0) {
      ::kill(-job, SIGTERM);
    } else {
      ::kill(job, SIGKILL);
      sources[1].fd = -1;
    }
  }
}

bool is_child(pid_t pid) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(pid), &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// The children of each one killed become ours, even if they left the job's group or session.
void kill_descendants(pid_t job) {
  ::kill(-job, SIGKILL);
  do {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    std::ifstream children("/proc/thread-self/children");
    for (pid_t child = 0; children >> child;) {
      if (is_child(child)) ::kill(child, SIGKILL);  // /proc may be another PID namespace's.
    }
  } while (::wait(nullptr) > 0);
}

}  // namespace

void run(const char* program, char** arguments) {
  ::prctl(PR_SET_NAME, name.data());
  or_not_started(::prctl(PR_SET_CHILD_SUBREAPER, 1));
  or_not_started(::fcntl(channel, F_SETFD, FD_CLOEXEC));
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  ::sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  const int child_signals = or_not_started(::signalfd(-1, &signals, SFD_CLOEXEC));

  const pid_t job = start(program, arguments);
  const int status = supervise(job, child_signals);
  kill_descendants(job);
  exit_with({.start_error = 0, .status = status});
}

}  // namespace shmq::tools::keeper
