#include "os/descriptor.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>

#include "os/fault.hpp"
#include "os/process.hpp"

namespace shmq::os {
namespace {

struct Registry {
  std::mutex mutex;
  std::set<int> open;
};

// Never destroyed: handles may outlive static objects.
Registry& registry() {
  static Registry* const instance = [] {
    ::pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                     [] {
                       ++fork_count;
                       for (const int fd : registry().open) ::close(fd);
                       registry().open.clear();
                       registry().mutex.unlock();
                     });
    return new Registry;
  }();
  return *instance;
}

// In a program that closed its standard output, a print would otherwise land in a queue's file.
int above_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = ::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(fd);
  return moved;
}

}  // namespace

Descriptor::Descriptor(const std::function<int()>& open) {
  const std::lock_guard lock(registry().mutex);
  fd_ = above_standard_streams(static_cast<int>(TEMP_FAILURE_RETRY(open())));
  if (fd_ >= 0) registry().open.insert(fd_);
}

Descriptor::~Descriptor() {
  if (fd_ < 0) return;
  const std::lock_guard lock(registry().mutex);
  if (registry().open.erase(fd_) != 0) ::close(fd_);
}

Event::Event() : descriptor_([] { return ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }) {
  if (!descriptor_) throw system_fault(errno, "create an eventfd");
}

void Event::set() const { ::eventfd_write(fd(), 1); }

void Event::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
}

}  // namespace shmq::os
