#include <future>
#include <map>
#include <random>

#include "api/fixture.hpp"

namespace shmq::test {

FOR_EITHER_DURABILITY(Replay);
using Retention = QueueTest;
using Compaction = QueueTest;

TEST_P(Replay, AReaderFetchesFromAnyOffsetOrTimeAndJoinsNoGroup) {
  const TimePoint began = clock.now();
  Bodies bodies;
  {
    const Queue queue = open();
    Producer producer = queue.producer();
    for (int n = 0; n < 3000; ++n) {
      producer.send_async(bodies.emplace_back(std::to_string(n) + std::string(n % 500, '.')));
      if (n % 100 == 99) clock.advance(1s);
    }
  }
  const Queue queue = open();
  Reader reader = queue.reader();
  std::mt19937 random(3);
  for (int jump = 0; jump < 300; ++jump) {
    const Offset offset = random() % bodies.size();
    reader.seek(Start::at(offset));
    ASSERT_EQ(reader.fetch(0s).value().body(), bodies[offset]);
  }
  EXPECT_EQ(queue.resolve(Start::at(began + 17s)), 1700U);
  EXPECT_EQ(queue.resolve(Start::at(began + 1h)), 3000U);
  EXPECT_TRUE(read_all(queue) == bodies);
  EXPECT_THAT(queue.groups(), IsEmpty());
}

TEST_P(Replay, AReaderWaitsForAMessageOrAStop) {
  const Queue queue = open();
  Reader reader = queue.reader({.start = Start::newest});
  auto fetched = std::async([&] { return std::string(reader.fetch(patience).value().body()); });
  queue.producer().send("a");
  EXPECT_EQ(fetched.get(), "a");

  std::stop_source stop;
  auto stopped = std::async([&] { return !reader.fetch(stop.get_token()); });
  stop.request_stop();
  EXPECT_TRUE(stopped.get());
}

TEST_P(Replay, ANamedReaderResumesFromItsCommit) {
  send_all(open(), {"a", "b", "c"});
  {
    Reader reader = open().reader({.name = "r"});
    reader.fetch(0s);
    reader.commit();
    reader.fetch(0s);
  }
  const Queue queue = open();
  EXPECT_EQ(queue.reader({.name = "r", .start = Start::newest}).position(), 1U);
  queue.remove_reader("r");
  EXPECT_EQ(queue.reader({.name = "r"}).position(), 0U);
  EXPECT_FAILS(invalid, "no name", queue.reader().commit());
}

TEST_F(Retention, FinishedMessagesAreKeptForSevenDaysWithoutBeingAsked) {
  const Queue queue = open();
  send_all(queue, {"a"});
  drain(queue, "g");
  clock.advance(7 * 24h - 1s);
  queue.trim();
  EXPECT_THAT(read_all(queue), ElementsAre("a"));
  clock.advance(1s);
  EXPECT_TRUE(eventually([&] { return queue.status().oldest == 1; }));
}

TEST_F(Retention, AStragglerPinsOnlyItsOwnFile) {
  const Queue queue = open({.segment_bytes = limits::min_segment_bytes, .retention_bytes = 1});
  Consumer consumer = queue.consumer("g");
  send_all(queue, {"straggler"});
  take(consumer).reject("stays");
  send_many(queue, 8000, 1000);
  EXPECT_GE(count_files(".log"), 8U);
  EXPECT_EQ(drain(consumer).size(), 8000U);
  queue.trim();
  EXPECT_EQ(count_files(".log"), 2U);
  EXPECT_EQ(count_files(".gone"), 1U);
  queue.retry_dead("g");
  EXPECT_THAT(drain(consumer), ElementsAre("straggler"));
}

TEST_F(Retention, AStragglerInEveryFileDoesNotFillTheQueue) {
  Bodies stragglers;
  {
    const Queue queue = open({.max_bytes = 1 << 20});
    Consumer consumer = queue.consumer("g");
    Reader reader = queue.reader();
    for (int round = 0; round < 100; ++round) {
      send_all(queue, {stragglers.emplace_back(std::to_string(round))});
      take(consumer).reject();
      send_many(queue, 50, 1000);
      ASSERT_EQ(drain(consumer).size(), 50U);
    }
    EXPECT_EQ(reader.fetch(0s).value().body(), "0");
    EXPECT_FAILS(dropped, "offsets 1 to 50", reader.fetch(0s));
  }
  const Queue queue = open();
  queue.retry_dead("g");
  EXPECT_THAT(drain(queue, "g"), testing::UnorderedElementsAreArray(stragglers));
  EXPECT_THAT(Inspector::open(path()).verify().damage, IsEmpty());
}

TEST_F(Retention, AShortHistoryDoesNotSplitABacklogIntoCountlessFiles) {
  const Queue queue = open({.retention_age = 1s, .retention_bytes = 1});
  queue.create_group("away");
  for (int second = 0; second < 10; ++second) {
    send_all(queue, {"trickle"});
    clock.advance(2s);
    queue.create_group("passing");
    queue.remove_group("passing");  // It waits for a tidying.
  }
  EXPECT_EQ(count_files(".log"), 1U);

  for (int part = 0; part < 16; ++part) {
    send_many(queue, 80, 100'000);
    queue.create_group("passing");
    queue.remove_group("passing");
  }
  EXPECT_LT(count_files(".log"), 64U);
}

TEST_F(Retention, HistoryIsCutToItsSize) {
  const Queue queue = open({.retention_bytes = 4 << 20});
  send_many(queue, 10'000, 1000);
  drain(queue, "g");
  queue.trim();
  EXPECT_THAT(queue.status().log_bytes,
              testing::AllOf(testing::Gt(2U << 20), testing::Le(4U << 20)));
}

TEST_F(Retention, ASlowGroupPinsTheLogUntilItIsRemoved) {
  const Queue queue = open({.max_bytes = 1 << 20});
  queue.create_group("slow");
  Consumer fast = queue.consumer("fast");
  Producer producer = queue.producer();
  const std::string body(1000, 'x');
  std::size_t sent = 0;
  try {
    for (; sent < 2000; ++sent) producer.send_async(body);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::full);
    EXPECT_FALSE(error.maybe_sent());
  }
  EXPECT_THAT(sent, testing::AllOf(testing::Gt(950U), testing::Lt(1024U)));
  producer.flush();
  EXPECT_EQ(drain(fast).size(), sent);
  EXPECT_FAILS(full, "max_bytes", producer.send(body));
  queue.remove_group("slow");
  EXPECT_EQ(producer.send(body), sent);
}

TEST_F(Retention, HistoryNeverMakesASendFail) {
  const Queue queue = open({.max_bytes = limits::min_max_bytes});
  Consumer consumer = queue.consumer("g");
  for (int round = 0; round < 30; ++round) {
    send_many(queue, 40, 1000);
    ASSERT_EQ(drain(consumer).size(), 40U);
  }
}

TEST_F(Retention, DropUnfinishedTakesEverythingOldAndTellsTheReader) {
  const Queue queue = open({.retention_age = 7 * 24h, .drop_unfinished = true});
  Consumer consumer = queue.consumer("g");
  send_all(queue, {"dead", "unread"});
  take(consumer).reject();
  Reader reader = queue.reader();
  clock.advance(7 * 24h);
  queue.trim();
  send_all(queue, {"new"});
  EXPECT_EQ(queue.stats("g").dead, 0U);
  EXPECT_EQ(queue.stats("g").ready, 1U);
  EXPECT_THAT(drain(consumer), ElementsAre("new"));
  EXPECT_FAILS(dropped, "offsets 0 to 1", reader.fetch(0s));
  EXPECT_EQ(reader.fetch(0s).value().body(), "new");
}

TEST_F(Retention, AnIdleReaderHoldsNoDeletedFileOpen) {
  send_all(open(), {"a", "b"});
  const Queue queue = open();
  Reader reader = queue.reader();
  ASSERT_TRUE(reader.fetch(0s));
  queue.purge();
  ASSERT_EQ(count_files(".gone"), 1U);
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    EXPECT_THAT(std::filesystem::read_symlink(fd, closed).string(),
                testing::Not(HasSubstr(".log (deleted)")));
  }
}

TEST_F(Compaction, KeepsTheLatestOfEachKeyAtItsOffset) {
  std::map<std::string, Offset> latest;
  {
    const Queue queue = open({.max_bytes = 8 << 20, .compacted = true});
    Producer producer = queue.producer();
    producer.send("keyless");
    std::mt19937 random(4);
    for (int n = 0; n < 5000; ++n) {
      const std::string key = std::to_string(random() % (n < 1000 ? 100 : 20));
      latest[key] = producer.send_async(std::string(700, 'x'), {.key = key});
    }
    queue.trim();
    EXPECT_EQ(read_all(queue).size(), latest.size() + 1);
  }
  Reader reader = open().reader();
  EXPECT_EQ(reader.fetch(0s).value().body(), "keyless");
  std::map<std::string, Offset> found;
  for (Record record; reader.fetch(record, 0s);) found.emplace(record.key(), record.offset());
  EXPECT_EQ(found, latest);
  EXPECT_THAT(Inspector::open(path()).verify().damage, IsEmpty());
}

TEST_F(Compaction, ATombstoneDeletesItsKeyAndThenItself) {
  const Queue queue = open({.compacted = true});
  Producer producer = queue.producer();
  producer.send("1", {.key = "a"});
  producer.send("2", {.key = "b"});
  producer.send("", {.key = "a", .tombstone = true});
  queue.trim();
  Reader reader = queue.reader();
  EXPECT_EQ(reader.fetch(0s).value().key(), "b");
  EXPECT_TRUE(reader.fetch(0s).value().tombstone());
  clock.advance(24h);
  queue.trim();
  EXPECT_THAT(read_all(queue), ElementsAre("2"));
}

TEST_F(Compaction, SparesWhatAGroupHasNotFinishedAndTheTombstoneOverIt) {
  const Queue queue = open({.compacted = true, .tombstone_age = 0s});
  Consumer consumer = queue.consumer("g");
  Producer producer = queue.producer();
  for (const char* body : {"dead", "acked"}) producer.send(body, {.key = "k"});
  producer.send("tombstone", {.key = "k", .tombstone = true});
  queue.trim();
  take(consumer).reject();
  EXPECT_THAT(drain(consumer), ElementsAre("acked", "tombstone"));
  queue.trim();
  EXPECT_THAT(read_all(queue), ElementsAre("dead", "tombstone"));
}

TEST_F(Compaction, ASeekBringsBackNothingThatWasReadAheadAndHasGoneSince) {
  {
    const Queue queue = open({.compacted = true});
    queue.create_group("g");
    for (const char* body : {"first", "old", "new"}) queue.producer().send(body, {.key = "k"});
  }
  // Reopened, so that the messages come from the log and not from the ring.
  const Queue queue = open();
  Reader reader = queue.reader();
  EXPECT_EQ(reader.fetch(0s).value().body(), "first");
  Consumer slow = queue.consumer("g");
  take(slow).ack();
  Consumer quick = queue.consumer("g");
  EXPECT_THAT(drain(quick), ElementsAre("old", "new"));
  queue.trim();

  queue.seek("g", Start::at(1));
  EXPECT_THAT(drain(slow), ElementsAre("new"));
  reader.seek(Start::at(1));
  EXPECT_EQ(reader.fetch(0s).value().body(), "new");
}

TEST_F(Compaction, MakesRoomOnceWhatItHadToSpareIsAcked) {
  const Queue queue = open({.max_bytes = 256 << 10, .compacted = true});
  Consumer consumer = queue.consumer("g");
  Producer producer = queue.producer();
  const auto send = [&] { producer.send(std::string(1000, 'x'), {.key = "k"}); };
  std::vector<Message> held;
  while (!fails(Errc::full, "max_bytes", send)) held.push_back(take(consumer));
  for (Message& message : held) message.ack();
  EXPECT_NO_THROW(send());
}

TEST_F(Compaction, KeepsABoundedQueueWritable) {
  const Queue queue = open({.max_bytes = 256 << 10, .compacted = true});
  Producer producer = queue.producer();
  for (int n = 0; n < 3000; ++n)
    producer.send_async(std::string(1000, 'x'), {.key = std::to_string(n % 10)});
  queue.trim();
  EXPECT_EQ(read_all(queue).size(), 10U);
}

}  // namespace shmq::test
