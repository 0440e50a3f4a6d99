#include "faults/system_calls.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "faults/harness.hpp"

namespace shmq::test {
namespace {

int install_filter(const std::vector<long>& calls, std::uint32_t action, unsigned flags) {
  std::vector<sock_filter> code{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const long call : calls) {
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<std::uint32_t>(call), 0, 1));
    code.push_back(BPF_STMT(BPF_RET | BPF_K, action));
  }
  code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  must(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  const long result = ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
  must(result, "seccomp");
  return static_cast<int>(result);
}

}  // namespace

void refuse(const std::vector<long>& calls, int error_number) {
  install_filter(calls, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error_number), 0);
}

void intercept(const std::vector<long>& calls,
               const std::function<std::optional<int>(const SystemCall&)>& answer) {
  // The listening thread starts before the filter does, so its own calls are free.
  std::promise<int> listener;
  std::thread([answer, ready = listener.get_future()]() mutable {
    const int fd = ready.get();
    while (true) {
      seccomp_notif held{};
      if (::ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &held) != 0) continue;
      std::thread([answer, fd, held] {
        SystemCall call{held.data.nr, {}};
        std::ranges::copy(held.data.args, call.arguments.begin());
        const std::optional<int> error_number = answer(call);
        seccomp_notif_resp reply{held.id, 0, -error_number.value_or(0), 0};
        if (!error_number) reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ::ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &reply);
      }).detach();
    }
  }).detach();
  listener.set_value(
      install_filter(calls, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

void start_tracing() {
  must(::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr), "ptrace");
  ::raise(SIGSTOP);
}

bool trace(const std::function<void()>& body, const std::function<bool(long)>& before) {
  Child child(body);
  const auto pid = static_cast<id_t>(child.pid());
  // The exit is left for the Child to collect.
  const auto stops = [&] {
    siginfo_t event{};
    must(::waitid(P_PID, pid, &event, WEXITED | WSTOPPED | WNOWAIT), "waitid");
    return event.si_code == CLD_TRAPPED;
  };
  while (stops()) {
    ::ptrace(PTRACE_SETOPTIONS, pid, nullptr, PTRACE_O_TRACESYSGOOD);
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY && !before(static_cast<long>(call.entry.nr))) {
      return false;
    }
    ::ptrace(PTRACE_SYSCALL, pid, nullptr, nullptr);
  }
  if (child.wait() != 0) throw std::runtime_error("the traced process failed: " + child.err());
  return true;
}

}  // namespace shmq::test
