#include "harness/system.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <string>

#include "harness/payload.hpp"

namespace shmq::bench {

Descriptor::~Descriptor() { ::close(fd_); }

int connect_to(const Descriptor& socket, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address);
}

void pin_to_core(std::size_t index) {
  cpu_set_t cores;
  or_throw(::sched_getaffinity(0, sizeof cores, &cores), "sched_getaffinity");
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &cores) || index-- > 0) continue;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    or_throw(::sched_setaffinity(0, sizeof cores, &cores), "sched_setaffinity");
    return;
  }
  throw std::runtime_error("this case needs two cores");
}

double cpu_seconds(pid_t pid) {
  clockid_t clock{};
  errno = ::clock_getcpuclockid(pid, &clock);
  or_throw(-errno, "clock_getcpuclockid");
  timespec used{};
  or_throw(::clock_gettime(clock, &used), "clock_gettime");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double proc_field(const std::filesystem::path& file, std::string_view field) {
  std::ifstream words(file);
  double value = 0;
  for (std::string word; words >> word;) {
    if (word == field && words >> value) return value;
  }
  throw std::runtime_error(file.string() + " has no " + std::string(field));
}

void fill_file(const std::filesystem::path& path, std::size_t bytes, std::size_t piece_bytes) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0600), "open");
  std::string piece(piece_bytes, '\0');
  for (std::size_t written = 0; written < bytes;) {
    compose(piece, written);  // A virtual disk may not store zeros.
    written += or_throw(::write(file.get(), piece.data(), piece.size()), "write");
  }
  or_throw(::fsync(file.get()), "fsync");
}

double directory_bytes(const std::filesystem::path& directory) {
  double sum = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    std::error_code no_file;
    const std::uintmax_t bytes = entry.file_size(no_file);
    if (!no_file) sum += static_cast<double>(bytes);
  }
  return sum;
}

void evict(const std::filesystem::path& directory) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (!entry.is_regular_file()) continue;
    const Descriptor file(::open(entry.path().c_str(), O_RDONLY), "open");
    or_throw(::fdatasync(file.get()), "fdatasync");
    errno = ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    or_throw(-errno, "posix_fadvise");
  }
}

}  // namespace shmq::bench
