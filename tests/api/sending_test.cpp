#include <random>
#include <thread>

#include "api/fixture.hpp"

namespace shmq::test {

FOR_EITHER_DURABILITY(Sending);
using DurableSending = QueueTest;

std::string random_bytes(std::mt19937& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST_P(Sending, MessagesSentBeforeAnyGroupWaitForTheFirst) {
  const Queue queue = open();
  Producer producer = queue.producer();
  EXPECT_EQ(producer.send("a"), 0U);
  EXPECT_EQ(producer.send("b"), 1U);
  clock.advance(30 * 24h);
  queue.trim();
  EXPECT_THAT(drain(queue, "g"), ElementsAre("a", "b"));
}

TEST_P(Sending, BodiesOfEverySizeAroundAPageComeBackAligned) {
  const Queue queue = open();
  Producer producer = queue.producer();
  Consumer consumer = queue.consumer("g");
  std::mt19937 random(1);
  for (const std::size_t size : {0, 1, 47, 48, 49, 4079, 4080, 4081, 8176, 8177, 70'000, 1 << 20}) {
    const std::string body = random_bytes(random, size);
    producer.send(body);
    const Message message = take(consumer);
    EXPECT_TRUE(message.body() == body) << size;
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(message.body().data()) % 16, 0U);
  }
}

TEST_P(Sending, KeyIdHeadersAndTimeTravelAsBytes) {
  const std::string binary("\0\xff\n", 3);
  const std::vector<Header> headers{{"a", binary}, {binary, ""}, {"a", "again"}};
  open().producer().send("x", {.key = binary, .dedup_id = "Id", .headers = headers});

  Consumer consumer = open().consumer("g");
  const Message message = take(consumer);
  EXPECT_EQ(message.key(), binary);
  EXPECT_EQ(message.dedup_id(), "Id");
  EXPECT_EQ(message.headers(), headers);
  EXPECT_EQ(message.header("a"), binary);
  EXPECT_EQ(message.header("A"), std::nullopt);
  EXPECT_EQ(message.sent_at(), clock.now());
}

TEST_P(Sending, AReusedMessageKeepsNothingOfTheLast) {
  const Queue queue = open();
  queue.producer().send("first", {.key = "k"});
  queue.producer().send("2nd");
  Consumer consumer = queue.consumer("g");
  Message message;
  ASSERT_TRUE(consumer.receive(message, 0s));
  ASSERT_TRUE(consumer.receive(message, 0s));
  EXPECT_EQ(message.body(), "2nd");
  EXPECT_EQ(message.key(), "");
  EXPECT_FALSE(consumer.receive(message, 0s));
  EXPECT_EQ(message.body(), "");
  EXPECT_FALSE(message.ack());
  EXPECT_EQ(queue.stats("g").in_flight, 2U);
}

TEST_P(Sending, BatchesAreSentReceivedAndAcked) {
  const Queue queue = open();
  const std::vector<Outgoing> batch{
      {"a"}, {"b", {.dedup_id = "1"}}, {"c", {.dedup_id = "1"}}, {"d"}};
  EXPECT_THAT(queue.producer().send_batch(batch), ElementsAre(0, 1, 1, 2));

  std::vector<Message> messages(5);
  ASSERT_EQ(queue.consumer("g").receive_batch(messages, 0s), 3U);
  EXPECT_EQ(messages[2].body(), "d");
  EXPECT_EQ(Consumer::ack_batch(messages), 3U);
  EXPECT_EQ(queue.stats("g").lag, 0U);
}

TEST_P(Sending, ABatchWithABadMessageSendsNothing) {
  const Queue queue = open({.max_message_bytes = 4});
  const std::vector<Outgoing> batch{{"ok"}, {"too long"}};
  EXPECT_FAILS(too_large, "max_message_bytes", queue.producer().send_batch(batch));
  EXPECT_EQ(queue.status().next, 0U);
}

TEST_P(Sending, ALoanIsWrittenInPlaceAndTakesOptions) {
  const Queue queue = open();
  Producer producer = queue.producer();
  Consumer consumer = queue.consumer("g");
  std::mt19937 random(2);
  const std::string key(limits::key_bytes, 'k');
  for (const std::size_t size : {0, 100, 4080, 1 << 20}) {
    const std::string body = random_bytes(random, size);
    Loan loan = producer.loan(size);
    ASSERT_EQ(loan.size(), size);
    body.copy(loan.data(), size);
    producer.send("meanwhile");
    producer.send(std::move(loan), {.key = key});
    EXPECT_EQ(take(consumer).body(), "meanwhile");
    const Message message = take(consumer);
    EXPECT_TRUE(message.body() == body) << size;
    EXPECT_EQ(message.key(), key);
  }
}

TEST_P(Sending, DroppedLoansGiveTheirRoomBack) {
  const Queue queue = open();
  Producer producer = queue.producer();
  std::vector<Loan> loans;
  EXPECT_TRUE(fails(Errc::timed_out, "no room", [&] {
    while (loans.size() < 30) loans.push_back(producer.loan(1 << 20, 0s));
  }));
  EXPECT_GE(loans.size(), 16U);
  EXPECT_EQ(producer.try_send_async(std::string(1 << 20, 'x')), std::nullopt);
  loans.clear();
  EXPECT_EQ(producer.send(std::string(1 << 20, 'x')), 0U);
}

TEST_P(Sending, IdleProducersHoldNoRoom) {
  const Queue queue = open({.segment_bytes = limits::min_segment_bytes});
  std::vector<Producer> idle;
  for (int made = 0; made < 2000; ++made) idle.emplace_back(queue.producer()).send_async("x");
  EXPECT_EQ(queue.producer().send(std::string(500'000, 'x'), {.timeout = patience}), 2000U);
}

TEST_P(Sending, ManyThreadsDeliverEachMessageOnce) {
  constexpr int each = 20'000;
  const Queue queue = open_in_real_time({.segment_bytes = limits::min_segment_bytes});
  queue.create_group("g", {.visibility_timeout = forever});
  std::vector<std::atomic<int>> seen(std::size_t{3} * each);
  std::atomic<std::size_t> total = 0;
  std::stop_source done;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&, thread] {
      Producer producer = queue.producer();
      for (int n = 0; n < each; ++n) producer.send_async(std::to_string(thread * each + n));
    });
    threads.emplace_back([&] {
      Consumer consumer = queue.consumer("g");
      while (std::optional<Message> message = consumer.receive(done.get_token())) {
        ++seen.at(std::stoul(std::string(message->body())));
        EXPECT_TRUE(message->ack());
        if (++total == seen.size()) done.request_stop();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), 3 * each);
}

TEST_F(DurableSending, ABacklogFarPastTheRingDrainsAroundAStraggler) {
  const Queue queue = open({.segment_bytes = limits::min_segment_bytes});
  Consumer consumer = queue.consumer("g");
  queue.producer().send("straggler");
  const Message held = take(consumer);
  Bodies bodies;
  for (int n = 0; n < 60'000; ++n) bodies.push_back(std::to_string(n) + std::string(n % 300, '.'));
  send_all(queue, bodies);
  EXPECT_TRUE(drain(consumer) == bodies);
  clock.advance(30s);
  EXPECT_THAT(drain(consumer), ElementsAre("straggler"));
}

TEST_F(DurableSending, EveryIoPathWritesALogThatRecovers) {
  Bodies expected;
  for (const IoEngine engine : {IoEngine::io_uring, IoEngine::pwrite}) {
    for (const bool direct : {true, false}) {
      const Queue queue = open({.io_engine = engine, .direct_io = direct});
      for (int n = 0; n < 10; ++n) queue.producer().send(expected.emplace_back(n * 333, 'x'));
      const PersisterStatus persister = queue.status().persister;
      EXPECT_TRUE(engine == IoEngine::io_uring || persister.io_engine == IoEngine::pwrite);
      EXPECT_TRUE(direct || !persister.direct_io);
    }
  }
  EXPECT_EQ(drain(open(), "g"), expected);
  EXPECT_EQ(count_files(".log"), 1U);
  EXPECT_THAT(Inspector::open(path()).verify().damage, IsEmpty());
}

TEST_F(DurableSending, ClosingFlushesAsyncSendsAndRemovesTheSegment) {
  open().producer().send_async("a");
  EXPECT_TRUE(std::filesystem::is_empty(scratch.segments()));
  EXPECT_THAT(drain(open(), "g"), ElementsAre("a"));
}

TEST_F(DurableSending, TheRoleMovesToTheProcessThatSends) {
  const Queue idle = open();
  const Queue busy = open();
  const auto persister_is_busy = [&] {
    busy.producer().send("x");
    const QueueStatus status = busy.status();
    return status.persister.process == status.processes.at(1).id;
  };
  EXPECT_TRUE(eventually(persister_is_busy));
  EXPECT_EQ(drain(idle, "g").size(), busy.status().next);
}

}  // namespace shmq::test
