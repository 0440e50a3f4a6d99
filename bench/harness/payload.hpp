#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>

#include "harness/metrics.hpp"

// A body is 64-bit words: its id, when it was due, and then words that follow from the id, so
// that a receiver can check each byte.

namespace shmq::bench {

inline constexpr std::size_t word_bytes = sizeof(std::uint64_t);
inline constexpr int sequence_bits = 48;

constexpr std::uint64_t id_of(std::uint64_t sender, std::uint64_t sequence) {
  return (sender << sequence_bits) + sequence;
}

inline std::uint64_t word_at(std::string_view body, std::size_t byte) {
  std::uint64_t word = 0;
  std::memcpy(&word, body.data() + byte, word_bytes);
  return word;
}

inline void compose(std::span<char> body, std::uint64_t id, Clock::time_point due = {}) {
  for (std::size_t byte = 0; byte < body.size(); byte += word_bytes) {
    const std::uint64_t word = id + byte;
    std::memcpy(body.data() + byte, &word, word_bytes);
  }
  const Clock::rep ticks = due.time_since_epoch().count();
  std::memcpy(body.data() + word_bytes, &ticks, word_bytes);
}

/// Returns the id of a body that is whole, and throws for any other.
inline std::uint64_t verify(std::string_view body, std::size_t bytes) {
  if (body.size() != bytes) throw std::runtime_error("a message arrived with the wrong size");
  const std::uint64_t id = word_at(body, 0);
  std::uint64_t wrong_bits = 0;
  for (std::size_t byte = 2 * word_bytes; byte < bytes; byte += word_bytes) {
    wrong_bits |= word_at(body, byte) ^ (id + byte);
  }
  if (wrong_bits != 0) throw std::runtime_error("a message arrived with the wrong bytes");
  return id;
}

inline Clock::time_point due_time(std::string_view body) {
  return Clock::time_point(Clock::duration(word_at(body, word_bytes)));
}

/// A digest of a set of ids, in any order. One process adds to it while others read it.
class alignas(128) Ledger {
 public:
  void add(std::uint64_t id) {
    // A plain sum would let a lost pair and a repeated pair cancel out.
    std::uint64_t mixed = (id + 1) * 0x9E37'79B9'7F4A'7C15;
    mixed *= mixed >> 32 | 1;
    digest_.store(digest_.load(std::memory_order_relaxed) + mixed, std::memory_order_relaxed);
    count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  [[nodiscard]] std::uint64_t count() const { return count_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint64_t digest() const { return digest_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> count_{};
  std::atomic<std::uint64_t> digest_{};
};

inline std::uint64_t total(std::span<const Ledger> ledgers) {
  std::uint64_t count = 0;
  for (const Ledger& ledger : ledgers) count += ledger.count();
  return count;
}

/// Throws unless each message that was sent was received once.
inline void reconcile(std::span<const Ledger> sent, std::span<const Ledger> received) {
  std::uint64_t balance = 0;
  for (const Ledger& ledger : sent) balance += ledger.digest();
  for (const Ledger& ledger : received) balance -= ledger.digest();
  if (total(sent) != total(received) || balance != 0) {
    throw std::runtime_error("the messages received are not the messages sent");
  }
}

}  // namespace shmq::bench
