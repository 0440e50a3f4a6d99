#pragma once

#include "log/store.hpp"

namespace shmq::log {

/// How the last log file ends.
struct Tail {
  /// Everything below it was synced, so what cannot be read there is damage and not a torn write.
  Offset proven;
  /// The messages from `proven` up to it are whole, but may be only in the page cache.
  Offset end;
  /// The furthest that any record reaches. Below `proven` if the file lost its end.
  Offset reached;
  /// If the file can be continued: where, and where its seal starts.
  struct Opening {
    std::uint64_t position;
    std::uint64_t seal_position;
  };
  std::optional<Opening> opening;
};

/// `last` is the catalog's last span. Only the part from `known_synced` on is read.
Tail find_tail(const Store& store, const Span& last, Offset known_synced);

/// Makes the log end, on disk, in a sealed file that holds everything up to `tail.end`. No other
/// process is attached. Returns the epoch of that file.
std::uint32_t recover_tail(const Store& store, const Catalog& catalog, const Tail& tail);

}  // namespace shmq::log
