#include "support/scratch.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace shmq::test {
namespace {

std::filesystem::path make_unique_directory(const std::filesystem::path& parent) {
  std::string name = parent / "test-shmq.XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  return name;
}

}  // namespace

Scratch::Scratch()
    : files_(make_unique_directory(std::filesystem::temp_directory_path())),
      segments_(make_unique_directory("/dev/shm")) {}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(files_, ignored);
  std::filesystem::remove_all(segments_, ignored);
}

void Scratch::drop_segments() const {
  for (const auto& entry : std::filesystem::directory_iterator(segments_)) {
    std::filesystem::remove(entry);
  }
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file << bytes << std::flush;
}

}  // namespace shmq::test
