#include <future>

#include "api/fixture.hpp"

namespace shmq::test {

TEST_F(MemoryTest, OutlivesItsProcessesButNotItsSegment) {
  send_all(open(), {"a", "b"});
  const std::string id = open().id();
  open().consumer("g").receive(0s).value().ack();
  EXPECT_EQ(open().stats("g").ready, 1U);
  EXPECT_EQ(count_files(".log"), 0U);
  scratch.drop_segments();
  EXPECT_THAT(drain(open(), "g"), IsEmpty());
  EXPECT_NE(open().id(), id);
}

TEST_F(MemoryTest, TheSlowestGroupHoldsSendersBack) {
  const Queue queue = open({.segment_bytes = limits::min_segment_bytes});
  Consumer slow = queue.consumer("slow");
  Consumer fast = queue.consumer("fast");
  Producer producer = queue.producer();
  const std::string body(1000, 'x');
  std::size_t sent = 0;
  while (producer.try_send_async(body)) ++sent;
  EXPECT_EQ(drain(fast).size(), sent);
  try {
    producer.send(body, {.timeout = 10ms});
    FAIL() << "there is no room";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::timed_out);
    EXPECT_FALSE(error.maybe_sent());
  }
  auto blocked = std::async([&] { return producer.send(body, {.timeout = patience}); });
  EXPECT_GE(drain(slow).size(), sent);
  EXPECT_EQ(blocked.get(), sent);
}

TEST_F(MemoryTest, AThousandScatteredStragglersLeaveRoomForTheLargestMessages) {
  const Queue queue = open();
  Consumer consumer = queue.consumer("g");
  Producer producer = queue.producer();
  const std::string filler(4000, 'f');
  Bodies stragglers;
  for (int n = 0; n < 1000; ++n) {
    producer.send(stragglers.emplace_back("straggler " + std::to_string(n)));
    take(consumer);
    for (int fill = 0; fill < 4; ++fill) producer.send(filler);
    drain(consumer);
  }
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    const std::string large(1 << 20, letter);
    producer.send(large, {.timeout = 0s});
    Loan loan = producer.loan(large.size(), 0s);
    large.copy(loan.data(), large.size());
    producer.send(std::move(loan), {.timeout = 0s});
    ASSERT_TRUE(drain(consumer) == (Bodies{large, large}));
  }
  clock.advance(1min);
  EXPECT_THAT(drain(consumer), testing::UnorderedElementsAreArray(stragglers));
}

TEST_F(MemoryTest, TheRingTurnsPastADelayedAndADeadMessage) {
  const Queue queue = open({.segment_bytes = limits::min_segment_bytes});
  Consumer consumer = queue.consumer("g");
  const std::string large(20'000, 'd');
  queue.producer().send(large, {.delay = 1h});
  send_all(queue, {"dead"});
  take(consumer).reject();
  Reader reader = queue.reader();
  for (int round = 0; round < 20; ++round) {
    send_many(queue, 5000, 8);
    ASSERT_EQ(drain(consumer).size(), 5000U);
  }
  EXPECT_EQ(Inspector::open(path()).read(1).value().body(), "dead");
  EXPECT_FAILS(dropped, "fell behind", reader.fetch(0s));
  queue.retry_dead("g");
  clock.advance(1h);
  EXPECT_THAT(drain(consumer), ElementsAre("dead", large));
}

}  // namespace shmq::test
