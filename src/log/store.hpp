#pragma once

#include <functional>

#include "log/catalog.hpp"
#include "log/config.hpp"
#include "os/file.hpp"

namespace shmq::log {

/// A queue's directory. Files appear in it whole, with the queue's mode and the directory's owner.
class Store {
 public:
  Store(os::Directory directory, const Config& config, bool under_construction = false)
      : directory_(std::move(directory)),
        id_(config.id),
        mode_(config.settings.mode),
        under_construction_(under_construction) {}

  [[nodiscard]] const os::Directory& directory() const { return directory_; }
  [[nodiscard]] const QueueId& id() const { return id_; }
  [[nodiscard]] Catalog catalog() const { return Catalog(directory_.list()); }
  [[nodiscard]] os::Ownership ownership() const;
  [[nodiscard]] std::uint64_t salt_of(std::string_view name) const;
  /// Zero if there is no such file.
  [[nodiscard]] std::uint64_t size_of(const std::string& name) const;

  using Fill = std::function<void(const os::File&)>;
  using Check = std::function<bool()>;

  /// Has `fill` write a draft, then syncs it and gives it `name` durably.
  void create(const std::string& name, std::uint32_t epoch, const Fill& fill = {}) const;

  /// Like create, for a file that makes messages go. Nothing happens, and it returns false, if they
  /// are no longer `unneeded` once the draft exists, or if `cancel_drops` runs after that. So even
  /// a process that froze after looking cannot drop what a group has come to need since.
  bool create_to_drop(const std::string& name, std::uint32_t epoch, const Fill& fill,
                      const Check& unneeded) const;
  void cancel_drops() const;

  /// Runs `write`, and on a full disk runs it again with the space of the reserve file. What frees
  /// space needs a little first.
  void with_reserve(const std::function<void()>& write) const;

  /// Records that a closed file's offsets no longer exist, and deletes it.
  bool retire(const Span& span, Span::Fate fate, std::uint32_t epoch, const Check& unneeded) const;
  /// Deletes replaced files, and the drafts of epochs below `epoch`.
  void sweep(const Catalog& catalog, std::uint32_t epoch) const;

 private:
  bool publish(const std::string& name, std::uint32_t epoch, const Fill& fill,
               const Check& unneeded) const;
  /// A removed queue's directory may hold another by now.
  void check_still_ours() const;

  os::Directory directory_;
  QueueId id_;
  std::uint32_t mode_;
  bool under_construction_;
};

[[noreturn]] void fail_removed();

/// Opens the lock file, and makes it if there is none.
os::File open_lock_file(const os::Directory& directory, std::uint32_t mode);

/// Deletes every file of the queue but its lock file.
void wipe(const os::Directory& directory);

}  // namespace shmq::log
