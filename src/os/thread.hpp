#pragma once

#include <cstdint>
#include <functional>

#include "os/atomic.hpp"
#include "os/clock.hpp"

namespace shmq::os {

/// Sleeps while `word` is `expected`. It may return early. It works between processes.
void futex_wait(const Atomic<std::uint32_t>& word, std::uint32_t expected, Nanoseconds timeout);
void futex_wake(const Atomic<std::uint32_t>& word, int count);

void yield();
/// Whether this thread may run on several cores, without which spinning only delays its peer.
bool has_spare_core();

using ThreadId = std::uintptr_t;

/// The thread blocks all signals. It must be joined or detached.
ThreadId start_thread(const char* name, std::function<void()> body);
void join_thread(ThreadId thread);
void detach_thread(ThreadId thread);

}  // namespace shmq::os
