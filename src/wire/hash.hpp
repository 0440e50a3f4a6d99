#pragma once

#include <cstdint>
#include <string_view>

namespace shmq::wire {

/// XXH3. Its values are part of the format on disk.
std::uint64_t hash(std::string_view bytes, std::uint64_t seed = 0);

struct Digest {
  std::uint64_t low;
  std::uint64_t high;

  friend bool operator==(const Digest&, const Digest&) = default;
};

Digest digest(std::string_view bytes);

}  // namespace shmq::wire
