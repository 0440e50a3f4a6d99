#pragma once

#include <string>

#include "shm/pages.hpp"

namespace shmq::shm {

/// Frees the ring entries and the pages of a memory queue that no group needs any more. Any sender
/// that lacks room does it: a count of references would go wrong when a process is killed.
/// `pins` and `scratch` are the caller's, so that a steady sender allocates nothing.
void sweep(const Segment& segment, Pages::Pins& pins, std::string& scratch);

/// The bytes of the pages that cannot be reused yet. It writes nothing.
std::uint64_t ring_bytes_used(const Segment& segment);

}  // namespace shmq::shm
