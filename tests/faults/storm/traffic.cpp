#include "faults/storm/traffic.hpp"

#include <cstring>
#include <random>

namespace shmq::storm {

using namespace std::chrono_literals;

std::string Id::text() const { return std::to_string(lane) + "-" + std::to_string(number); }
std::string Id::key() const { return Id{lane, number % keys_per_lane}.text(); }

std::string Id::body() const {
  std::minstd_rand random(number * lane_count + lane + 1);
  random.discard(2);
  // Most share a page, some span a few, and a few take a good part of the ring.
  const auto share = random() % 1000;
  const std::size_t size = sizeof(Id) + random() % (share < 2 ? 150'000 : share < 80 ? 9000 : 300);
  std::string bytes(reinterpret_cast<const char*>(this), sizeof(Id));
  // An odd period, so that a piece from another page or cell does not match.
  while (bytes.size() < 37) bytes += static_cast<char>(random());
  while (bytes.size() < size) bytes += bytes;
  bytes.resize(size);
  return bytes;
}

std::optional<Id> Id::of(const Record& record) {
  Id id{};
  record.body().copy(reinterpret_cast<char*>(&id), sizeof id);
  if (id.lane >= lane_count || record.body() != id.body() || record.key() != id.key()) {
    return std::nullopt;
  }
  return id;
}

Queue Target::open() const {
  // A small ring turns often, and sends consumers that lag to the log.
  QueueOptions options{.segment_dir = segment_dir, .segment_bytes = 4 << 20, .lock_timeout = 60s};
  if (kind == Kind::memory) options.durability = Durability::memory;
  if (kind == Kind::trimmed) options.retention_bytes = 1 << 20;
  if (kind == Kind::compacted) options.compacted = true;
  Queue queue = Queue::open(path, options);
  for (const Group group : {unordered, ordered}) {
    queue.create_group(group_names[group],
                       {.visibility_timeout = 500ms, .ordered = group == ordered});
  }
  return queue;
}

}  // namespace shmq::storm
