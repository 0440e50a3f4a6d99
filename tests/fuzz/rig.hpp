#pragma once

// What the fuzzers share. Any shmq::Error is a fair answer to hostile bytes. A crash, a hang, a
// huge allocation or any other exception is not.

#include <string>

#include <shmq/shmq.hpp>

#include "log/store.hpp"
#include "support/scratch.hpp"

namespace shmq::fuzz {

/// A fresh copy of the fixture, in memory, which goes with the object.
class Rig {
 public:
  explicit Rig(Durability durability = Durability::disk);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] log::Store store() const;

  /// Replaces a file of records. Each gets its checksums put right, so that the bytes reach the
  /// code behind them, unless the top bit of its flags is set.
  void plant(const std::string& name, std::string bytes) const;

  /// Inspects the queue, opens it, and uses it in every way that does not wait.
  void exercise() const;

 private:
  test::Scratch scratch_;
  std::filesystem::path path_ = scratch_.segments() / "queue";
};

/// At the moment the fixture was written, so that its delays and ids still hold.
Queue open(const std::filesystem::path& path);

}  // namespace shmq::fuzz
