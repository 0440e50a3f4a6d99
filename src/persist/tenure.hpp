#pragma once

#include <optional>

#include "persist/site.hpp"

namespace shmq::persist {

/// A stretch for which one process runs the persister.
///
/// 1. The persister and its epoch share a word with the synced mark, so only the current one can
///    acknowledge a send.
/// 2. A take-over raises the epoch. A hand-over keeps it, and comes after the giver's last write to
///    the log or the state. So one process at a time writes the files that bear an epoch.
struct Tenure {
  const Site* site;
  shm::PeerId self;
  std::uint32_t epoch;

  static std::optional<Tenure> current(const Site& site, shm::PeerId self) {
    const shm::Mark mark = site.header().mark.load();
    if (mark.persister != self || site.header().removed.load() != 0) return std::nullopt;
    return Tenure{&site, self, mark.epoch};
  }

  [[nodiscard]] bool holds() const { return current(*site, self) == *this; }

  friend bool operator==(const Tenure&, const Tenure&) = default;
};

}  // namespace shmq::persist
