#pragma once

#include "log/scanner.hpp"
#include "wire/message.hpp"

namespace shmq::log {

/// What a read found at an offset.
struct Lookup {
  enum Outcome : std::uint8_t { found, superseded, gone, damaged };

  Outcome outcome = found;
  Offset end = 0;  ///< Unless it was found: the same holds for every offset up to here.
};

/// Reads synced messages from the log: quickly in order, and by bisection otherwise.
class Reader {
 public:
  explicit Reader(const Store& store) : store_(&store) {}

  /// `offset` is below `synced`.
  Lookup read(Offset offset, Offset synced, wire::Message& into);

  /// Drops the listing and what was read ahead, which may hold messages that have gone since.
  void forget() { catalog_.reset(); }

  /// Names the file and the offsets of damage that `read` has just reported.
  [[nodiscard]] std::string describe_damage(Offset first, Offset end) const;

 private:
  Lookup read_as_listed(Offset offset, Offset synced, wire::Message& into);

  const Store* store_;
  std::optional<Catalog> catalog_;
  std::optional<Scanner> scanner_;
  std::uint64_t position_ = 0;
  Offset offset_at_position_ = 0;
};

/// "offset 7", or "offsets 7 to 9".
std::string describe_offsets(Offset first, Offset end);

}  // namespace shmq::log
