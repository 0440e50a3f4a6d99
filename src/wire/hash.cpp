#include "wire/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace shmq::wire {

std::uint64_t hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Digest digest(std::string_view bytes) {
  const XXH128_hash_t result = XXH3_128bits(bytes.data(), bytes.size());
  return {result.low64, result.high64};
}

}  // namespace shmq::wire
