#pragma once

#include "api/core.hpp"
#include "shm/pages.hpp"

namespace shmq::api {

/// The body of a Loan: pages in one piece, or private memory if it is small or stragglers leave no
/// such piece.
class Lease {
 public:
  Lease(std::shared_ptr<Core> core, std::size_t size, std::optional<shm::Pages::Room> room);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  [[nodiscard]] char* data() const { return core_->is_inherited() ? nullptr : data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  friend class Sender;

  std::shared_ptr<Core> core_;
  std::size_t size_;
  std::optional<shm::Pages::Room> room_;
  std::size_t room_bytes_;
  std::unique_ptr<char[]> private_bytes_;
  char* data_;
};

}  // namespace shmq::api
