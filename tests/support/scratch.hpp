#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace shmq::test {

/// A directory for one test's files and another for its segments. Both go with the object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return files_; }
  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const {
    return files_ / name;
  }
  /// In /dev/shm, for QueueOptions::segment_dir.
  [[nodiscard]] const std::filesystem::path& segments() const { return segments_; }

  /// Deletes the segments, as a reboot would.
  void drop_segments() const;

 private:
  std::filesystem::path files_;
  std::filesystem::path segments_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace shmq::test
