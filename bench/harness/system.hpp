#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string_view>
#include <system_error>

namespace shmq::bench {

template <class Result>
Result or_throw(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

/// A value that the processes forked from now on share with this one.
template <class Value>
std::shared_ptr<Value> make_interprocess() {
  void* memory =
      ::mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {new (memory) Value(), [](Value* value) { ::munmap(value, sizeof(Value)); }};
}

class Descriptor {
 public:
  Descriptor(int fd, const char* call) : fd_(or_throw(fd, call)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

/// Connects to a Unix socket, and returns what connect(2) does.
int connect_to(const Descriptor& socket, const std::string& path);

/// Confines this process to the `index`th of the cores that it may use.
void pin_to_core(std::size_t index);

/// What all threads of a process have used.
double cpu_seconds(pid_t pid);

/// The number that follows `field` in a file under /proc.
double proc_field(const std::filesystem::path& file, std::string_view field);

/// Writes a new file in pieces of `piece_bytes`, and syncs it.
void fill_file(const std::filesystem::path& path, std::size_t bytes, std::size_t piece_bytes);

/// Skips the files that go while it looks.
double directory_bytes(const std::filesystem::path& directory);

/// Drops a directory's files from the page cache.
void evict(const std::filesystem::path& directory);

}  // namespace shmq::bench
