// The steady path allocates nothing, and on a memory queue makes no system call. This is a program
// of its own because it replaces operator new.

#include <sys/syscall.h>

#include <cstdlib>

#include "faults/harness.hpp"
#include "faults/system_calls.hpp"

namespace {

thread_local std::uint64_t allocations = 0;

}  // namespace

// Not inlined, or the compiler takes each free for the wrong partner of a new.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace shmq::test {
namespace {

/// Sends, receives and acks bodies of several sizes, with and without a key.
class Loop {
 public:
  explicit Loop(const Queue& queue)
      : producer_(queue.producer()), consumer_(queue.consumer("a-group-with-a-long-name")) {}

  /// Some 4 MB, which is several turns of the ring.
  void run() {
    for (std::size_t count = 0; count < 200; ++count) {
      const std::string_view body = std::string_view(bytes_).substr(0, count % 5 * 10'000 + 64);
      producer_.send(body, {.key = count % 2 == 0 ? "" : "a key that is no short string"});
      if (!consumer_.receive(message_, 0s) || message_.body() != body || !message_.ack()) {
        throw std::runtime_error("a message went missing");
      }
    }
  }

 private:
  Producer producer_;
  Consumer consumer_;
  Message message_;
  std::string bytes_ = numbered(0, 50'000);
};

class SteadyPath : public Faults {
 protected:
  void expect_no_allocation(Durability durability) const {
    Loop loop(open({.durability = durability}));
    loop.run();
    ASSERT_GT(allocations, 0) << "they are not being counted";
    const std::uint64_t before = allocations;
    loop.run();
    EXPECT_EQ(allocations - before, 0);
  }
};

TEST_F(SteadyPath, OfAMemoryQueueAllocatesNothing) { expect_no_allocation(Durability::memory); }

TEST_F(SteadyPath, OfADurableQueueAllocatesNothing) { expect_no_allocation(Durability::disk); }

TEST_F(SteadyPath, OfAMemoryQueueMakesNoSystemCall) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer makes system calls of its own";
#endif
  const auto work = [&] {
    Loop loop(open({.durability = Durability::memory}));
    loop.run();
    start_tracing();
    ::getppid();
    loop.run();
    ::getppid();
  };
  int marks = 0;
  std::vector<long> calls;
  trace(work, [&](long number) {
    if (number == SYS_getppid) return ++marks < 2;
    // Reading the clock is a system call only on a host with no usable time stamp counter.
    if (marks == 1 && number != SYS_clock_gettime) calls.push_back(number);
    return true;
  });
  EXPECT_EQ(marks, 2);
  EXPECT_EQ(calls, std::vector<long>());
}

}  // namespace
}  // namespace shmq::test
