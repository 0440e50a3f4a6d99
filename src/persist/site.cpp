#include "persist/site.hpp"

namespace shmq::persist {

QueueSettings Site::settings() const {
  const shm::Tunables& tunables = header().tunables;
  QueueSettings current = stored_settings;
  current.max_bytes = tunables.max_bytes.load();
  current.max_message_bytes = tunables.max_message_bytes.load();
  current.dedup_window = os::Nanoseconds(tunables.dedup_window_ns.load());
  current.retention_age = os::Nanoseconds(tunables.retention_age_ns.load());
  current.retention_bytes = tunables.retention_bytes.load();
  current.drop_unfinished = tunables.drop_unfinished.load() != 0;
  current.tombstone_age = os::Nanoseconds(tunables.tombstone_age_ns.load());
  return current;
}

void store_tunables(const shm::Segment& segment, const QueueSettings& settings) {
  shm::Tunables& tunables = segment.header().tunables;
  tunables.max_bytes.store(settings.max_bytes);
  tunables.max_message_bytes.store(settings.max_message_bytes);
  tunables.dedup_window_ns.store(settings.dedup_window.count());
  tunables.retention_age_ns.store(settings.retention_age.count());
  tunables.retention_bytes.store(settings.retention_bytes);
  tunables.drop_unfinished.store(settings.drop_unfinished ? 1 : 0);
  tunables.tombstone_age_ns.store(settings.tombstone_age.count());
}

void Site::unlink_segment() const {
  if (const auto directory = os::Directory::open(stored_settings.segment_dir)) {
    directory->unlink(segment_name);
  }
}

}  // namespace shmq::persist
