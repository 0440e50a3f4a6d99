#include "persist/standby.hpp"

#include "shm/groups.hpp"
#include "shm/ids.hpp"

namespace shmq::persist {
namespace {

using namespace std::chrono_literals;

/// A million slots take six seconds, at 0.1% of a core.
constexpr std::uint64_t slots_audited_per_tick = 16'384;

}  // namespace

void Standby::tick() {
  self_.beat();
  notice_deletion();
  shm::Header& header = site_->header();
  if (header.removed.load() != 0) return;

  seek_office();
  const shm::Mark mark = header.mark.load();
  const int log_error = header.log_error.load();
  if (mark.persister == self_.id) {
    reap_dead(false);
    audit();
  } else if (log_error != 0 && log_error != ENOSPC && ++ticks_ % 10 == 0) {
    // The fault may be the persister's own, such as a limit on its files.
    take_office(mark, true);
  }
  wake_forgotten_sleepers();
}

void Standby::seek_office() const {
  const shm::Mark mark = site_->header().mark.load();
  if (mark.persister == self_.id) return;
  if (mark.persister == 0) return take_office(mark, false);
  const shm::Peers peers = site_->peers();
  const std::optional<shm::Peers::Member> holder = peers.find(mark.persister);
  if (!holder || holder->silence() > shm::Peers::frozen_after || !peers.is_alive(holder->id)) {
    take_office(mark, true);
  }
}

void Standby::take_office(shm::Mark seen, bool by_force) const {
  shm::Header& header = site_->header();
  if (header.mark.replace(seen, {seen.offset, seen.epoch + (by_force ? 1 : 0), self_.id})) {
    // That was the last persister's failure. If the disk still fails, this one will say so.
    header.log_error.store(0);
  }
}

void Standby::reap_dead(bool all) const {
  const shm::Peers peers = site_->peers();
  for (const shm::Peers::Member& member : peers.list()) {
    if (member.id != self_.id && (all || member.silence() > 120ms) && !peers.is_alive(member.id)) {
      reap(member, true);
    }
  }
}

void Standby::reap(const shm::Peers::Member& gone, bool died) const {
  const shm::Segment& segment = site_->segment;
  if (died) shm::Pages(segment).reap(gone.id, shm::Ring(segment).head());
  shm::Groups(segment).reap(gone.id, died,
                            [&](std::uint32_t group) { return gone.consumes(group); });
  shm::Ids(segment).producers().reap(gone.id);
  if (died) shm::Peers::strike(gone);
}

/// After an `rm -r`, sends would go on being acknowledged into files that have no name.
void Standby::notice_deletion() const {
  if (!site_->lock_file->status().unlinked || site_->header().removed.exchange(1) != 0) return;
  shm::Groups(site_->segment).wake_everyone();
  site_->unlink_segment();
}

void Standby::audit() {
  const std::uint64_t from = audit_position_;
  const std::uint64_t to = from + slots_audited_per_tick;
  std::uint64_t passed = 0;
  for (const shm::Groups::Listed& entry : shm::Groups(site_->segment).list(shm::Kind::group)) {
    const std::uint32_t count = entry.group.slot_count();
    const auto place = [&](std::uint64_t position) {
      return static_cast<std::uint32_t>(std::clamp(position, passed, passed + count) - passed);
    };
    entry.group.audit(place(from), place(to));
    passed += count;
  }
  audit_position_ = to < passed ? to : 0;
}

/// A process can stop between a change and its wake, or just after being woken.
void Standby::wake_forgotten_sleepers() const {
  shm::Header& header = site_->header();
  const shm::Ring ring(site_->segment);
  for (const shm::Groups::Listed& entry : shm::Groups(site_->segment).list(shm::Kind::group)) {
    const shm::Group& group = entry.group;
    if (self_.consumes(group.name().index) && group.state().sleepers.load() != 0 &&
        (ring.is_visible(group.cursor().next) || site_->time().reached(group.next_due()))) {
      group.state().work.ring_always();
    }
  }
  if (site_->segment.durable() && header.mark.load().persister == self_.id &&
      ring.head() > ring.mark()) {
    header.published.ring_always();
  }
}

}  // namespace shmq::persist
