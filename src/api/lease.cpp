#include "api/lease.hpp"

namespace shmq::api {

Lease::Lease(std::shared_ptr<Core> core, std::size_t size, std::optional<shm::Pages::Room> room)
    : core_(std::move(core)),
      size_(size),
      room_(room),
      room_bytes_(sizeof(wire::Envelope) + size),
      private_bytes_(room ? nullptr : std::make_unique_for_overwrite<char[]>(size)),
      data_(room
                ? shm::Pages(core_->site().segment).address(room->location) + sizeof(wire::Envelope)
                : private_bytes_.get()) {}

Lease::~Lease() {
  if (room_ && !core_->is_inherited()) shm::Pages(core_->site().segment).abandon(*room_);
}

}  // namespace shmq::api
