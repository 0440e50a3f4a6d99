#include "log/config.hpp"

#include "log/catalog.hpp"
#include "log/format.hpp"
#include "os/clock.hpp"
#include "os/fault.hpp"

namespace shmq::log {
namespace {

constexpr std::array<char, 4> magic{'s', 'h', 'm', 'q'};
constexpr std::size_t max_small_file_bytes = 1 << 16;

struct StoredConfig {
  QueueId id;
  std::uint64_t max_bytes;
  std::uint64_t max_message_bytes;
  std::uint64_t segment_bytes;
  std::int64_t dedup_window_ns;
  std::int64_t retention_age_ns;
  std::uint64_t retention_bytes;
  std::int64_t tombstone_age_ns;
  std::uint32_t mode;
  std::uint8_t in_memory;
  std::uint8_t drop_unfinished;
  std::uint8_t compacted;
  std::uint8_t unused;
};
static_assert(sizeof(StoredConfig) == 80);

struct Copy {
  std::uint32_t version;
  std::optional<std::string_view> payload;
};

Copy decode_copy(std::string_view bytes) {
  wire::Decoder in(bytes);
  if (in.get<std::array<char, 4>>() != magic) return {};
  const auto version = in.get<std::uint32_t>();
  const std::string_view payload = in.get_bytes();
  const auto check = in.get<std::uint64_t>();
  if (!in.sound() || !in.done() || check != wire::hash(payload, version)) return {version, {}};
  return {version, payload};
}

}  // namespace

std::string encode_twice(std::string_view payload) {
  std::string copy;
  wire::put(copy, magic, format_version, payload, wire::hash(payload, format_version));
  return copy + copy;
}

Copies read_twice(const os::File& file) {
  std::string bytes(std::min(file.status().size, max_small_file_bytes), '\0');
  bytes.resize(file.read(0, bytes));
  const Copy first = decode_copy(std::string_view(bytes).substr(0, bytes.size() / 2));
  const Copy second = decode_copy(std::string_view(bytes).substr(bytes.size() / 2));
  const Copy& best = first.payload || !second.payload ? first : second;
  if (best.version > format_version) {
    fail(Errc::unsupported,
         "it is in format {}, and shmq {} reads formats up to {}; use a newer release",
         best.version, version(), format_version);
  }
  return {std::optional<std::string>(best.payload), first.payload && second.payload};
}

std::string encode(const Config& config) {
  const QueueSettings& settings = config.settings;
  const StoredConfig stored{config.id,
                            settings.max_bytes,
                            settings.max_message_bytes,
                            settings.segment_bytes,
                            settings.dedup_window.count(),
                            settings.retention_age.count(),
                            settings.retention_bytes,
                            settings.tombstone_age.count(),
                            settings.mode,
                            settings.durability == Durability::memory,
                            settings.drop_unfinished,
                            settings.compacted,
                            0};
  std::string payload;
  wire::put(payload, stored, settings.segment_dir.native());
  return encode_twice(payload);
}

std::optional<Config> read_config(const os::Directory& directory) {
  const std::optional<os::File> file = directory.open_file(config_name, os::Access::read);
  if (!file) return std::nullopt;
  const std::string payload = read_twice(*file).payload.value_or("");
  wire::Decoder in(payload);
  const auto stored = in.get<StoredConfig>();
  const std::string_view segment_dir = in.get_bytes();
  if (!in.sound()) fail(Errc::damaged, "{} is damaged; restore it from a backup", config_name);
  return Config{stored.id,
                {stored.in_memory != 0 ? Durability::memory : Durability::disk, stored.max_bytes,
                 stored.mode, segment_dir, stored.max_message_bytes, stored.segment_bytes,
                 os::Nanoseconds(stored.dedup_window_ns), os::Nanoseconds(stored.retention_age_ns),
                 stored.retention_bytes, stored.drop_unfinished != 0, stored.compacted != 0,
                 os::Nanoseconds(stored.tombstone_age_ns)}};
}

std::uint64_t read_nonce(const os::File& lock_file) {
  const std::string payload = read_twice(lock_file).payload.value_or("");
  return wire::Decoder(payload).get<std::uint64_t>();
}

// It fits one sector and keeps its size, so it is replaced whole, and also on a full disk.
void write_nonce(const os::File& lock_file, std::uint64_t nonce) {
  const std::string bytes = encode_twice(wire::bytes_of(nonce));
  lock_file.write(0, bytes);
  if (lock_file.status().size > bytes.size()) lock_file.truncate(bytes.size());
  lock_file.sync();
}

void clear_nonce(const os::File& lock_file) {
  lock_file.write(0, encode_twice(wire::bytes_of(std::uint64_t{0})));
}

}  // namespace shmq::log
