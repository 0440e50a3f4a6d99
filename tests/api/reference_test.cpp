// Small runs whose results can be worked out on paper.

#include <csignal>
#include <set>

#include "api/fixture.hpp"

namespace shmq::test {

FOR_EITHER_DURABILITY(Reference);

void finish(Consumer& consumer, int most) {
  for (Message message; most > 0 && consumer.receive(message, 0s); --most) message.ack();
}

TEST_P(Reference, OneConsumerAcksAll) {
  const Queue queue = open();
  send_many(queue, 5, 1);
  drain(queue, "g");
  EXPECT_EQ(queue.stats("g").delivered, 5U);
  EXPECT_EQ(queue.stats("g").lag, 0U);
}

TEST_P(Reference, TheUnackedOneComesAgain) {
  const Queue queue = open();
  send_all(queue, {"1", "2", "3"});
  Consumer consumer = queue.consumer("g", {.visibility_timeout = 30s});
  for (Message message; consumer.receive(message, 0s);) {
    if (message.body() != "2") message.ack();
  }
  EXPECT_EQ(queue.stats("g").lag, 1U);
  EXPECT_EQ(queue.stats("g").ready, 0U);
  clock.advance(30s);
  EXPECT_EQ(queue.stats("g").ready, 1U);
  EXPECT_THAT(drain(consumer), ElementsAre("2"));
  EXPECT_EQ(queue.stats("g").delivered, 4U);
}

TEST_P(Reference, ThreeConsumersInTurnGetFourEach) {
  const Queue queue = open();
  send_many(queue, 12, 1);
  std::array consumers{queue.consumer("g"), queue.consumer("g"), queue.consumer("g")};
  std::set<Offset> distinct;
  for (int round = 0; round < 4; ++round) {
    for (Consumer& consumer : consumers) distinct.insert(take(consumer).offset());
  }
  EXPECT_EQ(distinct.size(), 12U);
  for (Consumer& consumer : consumers) EXPECT_FALSE(consumer.receive(0s));
}

TEST_P(Reference, DepthGrowsOnlyWithTooFewConsumers) {
  const Queue queue = open();
  const auto depths_with = [&](int consumers) {
    const std::string group = std::to_string(consumers);
    queue.create_group(group, {.start = Start::newest});
    std::vector<std::uint64_t> depths;
    for (int round = 0; round < 6; ++round) {
      send_many(queue, 5, 1);
      for (int n = 0; n < consumers; ++n) {
        Consumer consumer = queue.consumer(group);
        finish(consumer, 3);
      }
      depths.push_back(queue.stats(group).lag);
    }
    return depths;
  };
  EXPECT_THAT(depths_with(1), ElementsAre(2, 4, 6, 8, 10, 12));
  EXPECT_THAT(depths_with(2), ElementsAre(0, 0, 0, 0, 0, 0));
  EXPECT_THAT(depths_with(3), ElementsAre(0, 0, 0, 0, 0, 0));
}

TEST_P(Reference, ABurstLeavesABacklogThatDrainsAtTheConsumersRate) {
  const Queue queue = open();
  Consumer consumer = queue.consumer("g");
  const auto one_second = [&] {
    finish(consumer, 200);
    clock.advance(1s);
  };
  for (int second = 0; second < 60; ++second) {
    send_many(queue, 1000, 1);
    one_second();
  }
  EXPECT_EQ(queue.stats("g").lag, 48'000U);
  const TimePoint burst_ended = clock.now();
  while (queue.stats("g").lag > 0) one_second();
  EXPECT_EQ(clock.now() - burst_ended, 240s);
}

TEST_P(Reference, AReaderThatDiesBeforeItsCommitIsRepeated) {
  const Bodies six{"1", "2", "3", "4", "5", "6"};
  send_all(open(), six);
  const auto handle_all = [&](const auto& handle) {
    Reader reader = open().reader({.name = "r"});
    for (Record record; reader.fetch(record, 0s);) handle(record.body());
    return reader;
  };
  Child first([&] {
    const Reader uncommitted = handle_all(report);
    ::raise(SIGKILL);
  });
  EXPECT_EQ(first.wait(), 128 + SIGKILL);
  EXPECT_EQ(lines_of(first.out()), six);
  Bodies repeated;
  handle_all([&](std::string_view body) { repeated.emplace_back(body); });
  EXPECT_EQ(repeated, six);
}

}  // namespace shmq::test
