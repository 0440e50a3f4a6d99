#pragma once

#include <functional>
#include <utility>

namespace shmq::os {

/// Owns a file descriptor. A forked child does not inherit it: there it would keep its locks alive,
/// and with them the look of a living parent.
class Descriptor {
 public:
  Descriptor() = default;
  /// Empty if `open` returns a negative number, in which case errno is kept.
  explicit Descriptor(const std::function<int()>& open);
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// A descriptor that polls as readable from `set` until `clear`.
class Event {
 public:
  Event();

  [[nodiscard]] int fd() const { return descriptor_.get(); }
  void set() const;
  void clear() const;

 private:
  Descriptor descriptor_;
};

}  // namespace shmq::os
