#include "persist/settings.hpp"

#include <algorithm>

#include "os/fault.hpp"

namespace shmq::persist {
namespace {

using namespace std::chrono_literals;

std::string show(Durability value) { return value == Durability::disk ? "disk" : "memory"; }
std::string show(bool value) { return value ? "true" : "false"; }
std::string show(std::uint64_t value) { return std::to_string(value); }
std::string show(std::uint32_t mode) { return text("{:04o}", mode); }
std::string show(const std::filesystem::path& path) { return quote(path.native()); }
std::string show(Duration value) {
  return value == forever ? "forever" : text("{} s", std::chrono::duration<double>(value).count());
}

template <class T>
void keep_fixed(std::string_view name, const T& stored, const std::optional<T>& wanted) {
  if (!wanted || *wanted == stored) return;
  fail(Errc::conflict,
       "{0} is {1} and cannot change to {2}; leave {0} unset, or remove it and create it anew",
       name, show(stored), show(*wanted));
}

template <class T>
void check_range(std::string_view name, T value, T least, T most) {
  if (value < least || value > most) {
    fail(Errc::invalid, "{} is {}; give a value from {} to {}", name, show(value), show(least),
         show(most));
  }
}

std::optional<std::filesystem::path> segment_dir_of(const QueueOptions& options) {
  if (options.segment_dir.empty()) return std::nullopt;
  // Absolute, so that every process finds the same one, and with no final slash.
  return (std::filesystem::absolute(options.segment_dir) / "").lexically_normal().parent_path();
}

void check(const QueueSettings& settings) {
  check_range("segment_bytes", settings.segment_bytes, limits::min_segment_bytes,
              limits::max_segment_bytes);
  check_range("max_message_bytes (at most a quarter of segment_bytes)", settings.max_message_bytes,
              std::uint64_t{1}, settings.segment_bytes / 4);
  check_range("max_bytes", settings.max_bytes, limits::min_max_bytes, unlimited);
  check_range("dedup_window", settings.dedup_window, Duration(), limits::dedup_window);
  check_range("retention_age", settings.retention_age, Duration(), forever);
  check_range("tombstone_age", settings.tombstone_age, Duration(), forever);
  if ((settings.mode & ~0777U) != 0 || (settings.mode & 0600U) != 0600U) {
    fail(Errc::invalid, "mode is {}; give one that lets the owner read and write, such as 0660",
         show(settings.mode));
  }
  if (settings.durability == Durability::memory &&
      (settings.compacted || settings.drop_unfinished || settings.max_bytes != unlimited)) {
    fail(Errc::invalid,
         "max_bytes, compacted and drop_unfinished apply to a log, and a memory queue has none; "
         "bound it with segment_bytes");
  }
}

}  // namespace

QueueSettings initial_settings(const QueueOptions& options) {
  const bool compacted = options.compacted.value_or(false);
  const std::uint64_t segment_bytes = options.segment_bytes.value_or(22 << 20);
  return merge({.durability = options.durability.value_or(Durability::disk),
                .max_bytes = unlimited,
                .mode = options.mode.value_or(0600),
                .segment_dir = segment_dir_of(options).value_or("/dev/shm"),
                .max_message_bytes = std::min<std::uint64_t>(1 << 20, segment_bytes / 4),
                .segment_bytes = segment_bytes,
                .dedup_window = 5min,
                .retention_age = compacted ? forever : Duration(std::chrono::days(7)),
                .retention_bytes = compacted ? unlimited : 1 << 30,
                .drop_unfinished = false,
                .compacted = compacted,
                .tombstone_age = 24h},
               options);
}

QueueSettings merge(const QueueSettings& stored, const QueueOptions& options) {
  keep_fixed("durability", stored.durability, options.durability);
  keep_fixed("mode", stored.mode, options.mode);
  keep_fixed("segment_dir", stored.segment_dir, segment_dir_of(options));
  keep_fixed("segment_bytes", stored.segment_bytes, options.segment_bytes);
  keep_fixed("compacted", stored.compacted, options.compacted);

  QueueSettings merged = stored;
  merged.max_bytes = options.max_bytes.value_or(stored.max_bytes);
  merged.max_message_bytes = options.max_message_bytes.value_or(stored.max_message_bytes);
  merged.dedup_window = options.dedup_window.value_or(stored.dedup_window);
  merged.retention_age = options.retention_age.value_or(stored.retention_age);
  merged.retention_bytes = options.retention_bytes.value_or(stored.retention_bytes);
  merged.drop_unfinished = options.drop_unfinished.value_or(stored.drop_unfinished);
  merged.tombstone_age = options.tombstone_age.value_or(stored.tombstone_age);
  check(merged);
  return merged;
}

GroupSettings initial_settings(const ConsumerOptions& options) {
  return merge({.visibility_timeout = 30s,
                .max_attempts = unlimited,
                .ordered = options.ordered.value_or(false),
                .touch_cap = 12h,
                .max_pending = 1'000'000},
               options);
}

GroupSettings merge(const GroupSettings& stored, const ConsumerOptions& options) {
  keep_fixed("ordered", stored.ordered, options.ordered);
  const GroupSettings merged{options.visibility_timeout.value_or(stored.visibility_timeout),
                             options.max_attempts.value_or(stored.max_attempts), stored.ordered,
                             options.touch_cap.value_or(stored.touch_cap),
                             options.max_pending.value_or(stored.max_pending)};
  check_range("visibility_timeout", merged.visibility_timeout, Duration(), forever);
  check_range("touch_cap", merged.touch_cap, Duration(), forever);
  check_range("max_pending", merged.max_pending, std::uint64_t{1}, limits::max_pending);
  if (merged.max_attempts != unlimited) {
    check_range("max_attempts", merged.max_attempts, std::uint64_t{1}, limits::max_attempts);
  }
  return merged;
}

void check_name(std::string_view what, std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("_.-:").find(c) != std::string_view::npos;
  };
  if (name.empty() || name.size() > limits::name_bytes ||
      !std::all_of(name.begin(), name.end(), is_allowed)) {
    fail(Errc::invalid, "{} is not a valid {} name; use 1 to {} letters, digits and _ . - :",
         quote(name.substr(0, 2 * limits::name_bytes)), what, limits::name_bytes);
  }
}

}  // namespace shmq::persist
