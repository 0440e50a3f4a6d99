#pragma once

#include <memory>

#include <shmq/options.hpp>

#include "os/file.hpp"

namespace shmq::os {

/// Writes bytes and returns once they are on disk. For one thread at a time.
class SyncedWriter {
 public:
  explicit SyncedWriter(IoEngine preferred);

  [[nodiscard]] IoEngine engine() const { return ring_ ? IoEngine::io_uring : IoEngine::pwrite; }

  /// After a throw nothing is known of the range, and a retry on the same file proves nothing.
  void write(const File& file, std::uint64_t position, std::string_view bytes);

 private:
  class Ring;
  std::shared_ptr<Ring> ring_;
};

}  // namespace shmq::os
