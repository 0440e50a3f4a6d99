#pragma once

// The C API's structs, checked and turned into the C++ API's. Each pointer may be null.

#include <shmq/shmq.h>

#include <shmq/options.hpp>
#include <shmq/status.hpp>

namespace shmq::c {

QueueOptions convert(const shmq_queue_options* given);
SendOptions convert(const shmq_send_options* given);
ConsumerOptions convert(const shmq_consumer_options* given);
ReaderOptions convert(const shmq_reader_options* given);
Start convert(shmq_start start);

/// Fills as much of `out` as its size says there is.
void copy_out(const GroupStats& stats, shmq_stats& out);

inline Duration duration(shmq_duration nanoseconds) {
  return std::chrono::nanoseconds(nanoseconds);
}

}  // namespace shmq::c
