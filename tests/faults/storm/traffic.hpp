#pragma once

// What is sent. Everything about a message follows from its id, so any process can check it.

#include <array>
#include <optional>
#include <string>

#include <shmq/shmq.hpp>

namespace shmq::storm {

/// A lane is one sender at a time, with its own way of sending.
enum Lane : std::uint8_t { plain, deduplicated, named, bursts, loans, lane_count };

enum Group : std::uint8_t { unordered, ordered, group_count };
inline constexpr std::array<const char*, group_count> group_names{"unordered", "ordered"};

/// A lane's messages take its keys in turn.
inline constexpr std::uint32_t keys_per_lane = 32;

struct Id {
  std::uint32_t lane;
  std::uint32_t number;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string key() const;
  [[nodiscard]] std::string body() const;

  /// Returns nothing unless every byte of the body and the key is as it was sent.
  static std::optional<Id> of(const Record& record);
};

enum class Kind : std::uint8_t {
  durable,    ///< Keeps its whole log.
  trimmed,    ///< Retention deletes files all the time.
  compacted,  ///< Compaction rewrites files all the time.
  memory,
};
inline constexpr std::array<std::string_view, 4> kind_names{"durable", "trimmed", "compacted",
                                                            "memory"};

struct Target {
  std::filesystem::path path{};
  std::filesystem::path segment_dir{};
  Kind kind{};

  /// Creates the queue and its groups where they are missing.
  [[nodiscard]] Queue open() const;
};

}  // namespace shmq::storm
