#pragma once

// How much more the log may take. Senders count what they admit, and the persister says how far
// that count may go, so a send is refused before it is published and without a system call.

#include "persist/site.hpp"

namespace shmq::persist {

/// The size at which a log file is closed. A straggler pins this much.
std::uint64_t log_file_limit(const Site& site);

/// The size of a file that keeps room for saving acks and deleting files when the disk is full.
std::uint64_t reserve_wanted(const Site& site);

/// What can be added to a log of `log_bytes`, under `max_bytes` and on this disk.
std::uint64_t log_room(const Site& site, std::uint64_t log_bytes);

/// Lets senders use the room that the ring's unsynced messages leave, and returns it.
/// `measure_log` gives the bytes of the log's records.
std::uint64_t grant_room(const Site& site, const std::function<std::uint64_t()>& measure_log,
                         std::uint64_t most = unlimited);

std::uint64_t measure_log(const log::Store& store, const log::Catalog& catalog);

}  // namespace shmq::persist
