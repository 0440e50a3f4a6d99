#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <string_view>

#include "faults/storm/traffic.hpp"

namespace shmq::storm {

/// What the queue has promised and what it has done, in a file that outlives the workers. Each fact
/// is one atomic write, so a kill anywhere leaves it true. All zeros is an empty ledger.
struct Ledger {
  static constexpr std::uint32_t lane_capacity = 4'000'000;

  struct Entry {
    std::atomic<Offset> end;  ///< One past its offset, once that is known to be final.
    std::atomic<bool> acknowledged;
    /// For each group: set just before an ack, without which the message has to come again.
    std::array<std::atomic<bool>, group_count> finished;
    /// For each group: the boot in which an ack succeeded, or `flushed`.
    std::array<std::atomic<std::uint16_t>, group_count> acked_in;
  };
  static constexpr std::uint16_t flushed = 0xFFFF;

  struct Lane {
    std::atomic<std::uint32_t> begun;    ///< Messages from here on were never sent.
    std::atomic<std::uint32_t> settled;  ///< None below it will be sent again.
    std::array<Entry, lane_capacity> entries;
  };

  /// The longest that all senders, or all consumers, went without getting anything done.
  class Pulse {
   public:
    void beat();
    void pause() { last_ns_ = 0; }
    [[nodiscard]] std::chrono::nanoseconds longest_gap() const {
      return std::chrono::nanoseconds(longest_ns_);
    }

   private:
    std::atomic<std::int64_t> last_ns_;
    std::atomic<std::int64_t> longest_ns_;
  };

  /// Makes the file if there is none.
  static std::shared_ptr<Ledger> open(const std::filesystem::path& path);

  Entry& operator[](Id id) { return lanes.at(id.lane).entries.at(id.number); }
  [[nodiscard]] bool is_nearly_full() const;

  /// A message has one offset for ever. Two mean that it was stored twice, or seen before its sync.
  void note_offset(Id id, Offset offset);
  /// Keeps the first broken promise, and throws.
  [[noreturn]] void violate(std::string_view what);

  std::atomic<std::uint16_t> boot;
  std::atomic<bool> senders_rest;
  std::atomic<bool> violated;
  std::array<char, 1024> violation;
  Pulse sends;
  Pulse receives;
  std::array<Lane, lane_count> lanes;
};

}  // namespace shmq::storm
