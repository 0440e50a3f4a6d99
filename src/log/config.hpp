#pragma once

#include <array>
#include <optional>

#include <shmq/status.hpp>

#include "os/file.hpp"

namespace shmq::log {

using QueueId = std::array<std::uint64_t, 2>;

struct Config {
  QueueId id;
  QueueSettings settings;
};

/// The bytes of a small file that holds `payload` twice, so that damage to one copy costs nothing.
std::string encode_twice(std::string_view payload);

struct Copies {
  std::optional<std::string> payload;
  bool both_sound;
};
/// Throws Errc::unsupported for a newer format.
Copies read_twice(const os::File& file);

std::string encode(const Config& config);
/// Returns nothing if there is no config file.
std::optional<Config> read_config(const os::Directory& directory);

/// The lock file says which segment is the queue's. Zero is none.
std::uint64_t read_nonce(const os::File& lock_file);
void write_nonce(const os::File& lock_file, std::uint64_t nonce);
/// Notes a clean close, for the inspector. It is not worth a sync.
void clear_nonce(const os::File& lock_file);

}  // namespace shmq::log
