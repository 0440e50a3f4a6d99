#pragma once

#include "persist/site.hpp"

namespace shmq::persist {

/// What every attached process does ten times a second, so that no other can stall the queue by
/// dying or freezing. It never waits for the disk.
class Standby {
 public:
  Standby(const Site& site, shm::Peers::Member self) : site_(&site), self_(self) {}

  void tick();

  /// Takes the persister's role if it is vacant, or its holder is dead or frozen.
  void seek_office() const;
  /// Gives back what dead processes held. Unless `all`, it asks only about those that fell silent.
  void reap_dead(bool all) const;
  void reap(const shm::Peers::Member& gone, bool died) const;

 private:
  void take_office(shm::Mark seen, bool by_force) const;
  void notice_deletion() const;
  void audit();
  void wake_forgotten_sleepers() const;

  const Site* site_;
  shm::Peers::Member self_;
  std::uint64_t ticks_ = 0;
  std::uint64_t audit_position_ = 0;
};

}  // namespace shmq::persist
