#include <future>
#include <limits>
#include <list>
#include <map>
#include <thread>

#include "api/fixture.hpp"

namespace shmq::test {

namespace fs = std::filesystem;
using Opening = QueueTest;
using Inspecting = QueueTest;

TEST(Durations, SaturateAndRound) {
  EXPECT_EQ(Duration(std::chrono::seconds::max()), forever);
  EXPECT_EQ(Duration(std::chrono::hours::min()), Duration::min());
  EXPECT_EQ(Duration(1s * 0.7), 700ms);
  EXPECT_EQ(Duration(1s * std::numeric_limits<double>::infinity()), forever);
  EXPECT_EQ(Duration(1s * std::numeric_limits<double>::quiet_NaN()), 0s);
}

TEST_F(Opening, EndlessDurationsDoNotWrapAround) {
  const Queue queue = open_in_real_time();
  queue.producer().send("never", {.delay = forever});
  send_all(queue, {"a"});
  Consumer consumer = queue.consumer("g", {.visibility_timeout = forever, .touch_cap = forever});
  Message message = take(consumer);
  EXPECT_EQ(message.time_left(), forever);
  EXPECT_TRUE(message.touch() && message.nack(forever));
  EXPECT_FALSE(consumer.receive(0s));
  EXPECT_EQ(queue.stats("g").delayed, 2U);
}

TEST_F(Opening, RacingProcessesCreateOneQueue) {
  std::list<Child> openers;
  for (int n = 0; n < 8; ++n) openers.emplace_back([&] { open().producer().send("x"); });
  for (Child& opener : openers) EXPECT_EQ(opener.wait(), 0) << opener.err();
  EXPECT_EQ(drain(open(), "g").size(), 8U);
}

TEST_F(Opening, SomeoneElsesFilesAreLeftAlone) {
  fs::create_directory(path());
  write_file(path() / "1.log", "mine");
  EXPECT_FAILS(invalid, "\"1.log\"", open());
  EXPECT_FAILS(not_found, "no such queue", Queue::remove(path()));
  EXPECT_EQ(std::distance(fs::directory_iterator(path()), {}), 1);
}

TEST_F(Opening, AFileIsNoDirectory) {
  write_file(path(), "mine");
  EXPECT_FAILS(invalid, "not a directory", open());
  EXPECT_FAILS(invalid, "not a directory", Queue::open(path() / "below"));
  EXPECT_FAILS(invalid, "empty", Queue::open(""));
}

TEST_F(Opening, AFailedOpenCreatesNothing) {
  EXPECT_FAILS(not_found, path().string(), open({.create = false}));
  EXPECT_FAILS(not_found, "no such queue", Inspector::open(path()));
  EXPECT_FAILS(invalid, "max_bytes is 5", open({.max_bytes = 5}));
  EXPECT_FAILS(invalid, "0400", open({.mode = 0400}));
  EXPECT_FAILS(invalid, "segment_bytes", open({.max_message_bytes = 1 << 30}));
  EXPECT_FAILS(invalid, "memory", open({.durability = Durability::memory, .compacted = true}));
  EXPECT_FAILS(not_found, "segment_dir", Queue::open(path(), {.segment_dir = scratch / "none"}));
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Opening, FixedSettingsConflictAndOthersAreStored) {
  open({.max_bytes = 1 << 20});
  EXPECT_FAILS(conflict, "durability is disk and cannot change to memory",
               open({.durability = Durability::memory, .max_bytes = 2 << 20}));
  EXPECT_FAILS(conflict, "0600 and cannot change to 0660", open({.mode = 0660}));
  const Queue queue = open();
  EXPECT_EQ(queue.settings().max_bytes, 1U << 20);
  open({.max_message_bytes = 10});
  EXPECT_FAILS(too_large, "11 bytes, and the limit is 10", queue.producer().send("elevenbytes"));
  EXPECT_EQ(Queue::open(path(), {.segment_dir = scratch.segments() / ""}).settings(),
            queue.settings());
}

TEST_F(Opening, ANewerFormatIsRefusedByNumber) {
  open();
  std::string config = read_file(path() / "shmq.config");
  config[4] = config[config.size() / 2 + 4] = 9;
  write_file(path() / "shmq.config", config);
  EXPECT_FAILS(unsupported, "format 9", open());
  EXPECT_EQ(read_file(path() / "shmq.config"), config);
}

TEST_F(Opening, NamesAndSizesHaveLimits) {
  const Queue queue = open();
  for (const std::string& name : Bodies{"", "a b", "a/b", std::string(129, 'n')}) {
    EXPECT_FAILS(invalid, "group name", queue.consumer(name));
  }
  EXPECT_FAILS(invalid, R"("\x1b[2J")", queue.consumer("\x1b[2J"));
  EXPECT_FAILS(invalid, "max_attempts", queue.consumer("g", {.max_attempts = 0}));
  EXPECT_FAILS(invalid, "visibility_timeout", queue.consumer("g", {.visibility_timeout = -1s}));
  EXPECT_THAT(queue.groups(), IsEmpty());
  queue.create_group(std::string(128, 'n'));
  queue.create_group("email");
  EXPECT_FAILS(not_found, "\"email\"", queue.consumer("Email", {.create = false}));

  Producer producer = queue.producer();
  const std::string large(limits::header_bytes + 1, 'x');
  EXPECT_FAILS(too_large, "1048576", producer.send(std::string((1 << 20) + 1, 'x')));
  EXPECT_FAILS(too_large, "1048576", producer.loan((1 << 20) + 1));
  EXPECT_FAILS(too_large, "key", producer.send("", {.key = large}));
  EXPECT_FAILS(too_large, "dedup id", producer.send("", {.dedup_id = large}));
  EXPECT_FAILS(too_large, "headers", producer.send("", {.headers = {{"", large}}}));
  EXPECT_FAILS(too_large, "headers", producer.send("", {.headers = std::vector<Header>(257)}));
  EXPECT_FAILS(invalid, "tombstone", producer.send("", {.tombstone = true}));
  EXPECT_EQ(queue.status().next, 0U);
}

TEST_F(Opening, RemoveTellsTheAttachedAndAllowsANewQueue) {
  const Queue queue = open();
  const std::string id = queue.id();
  Consumer consumer = queue.consumer("g");
  auto waiter = std::async(
      [&] { return fails(Errc::removed, "removed", [&] { consumer.receive(patience); }); });
  Queue::remove(path());
  EXPECT_TRUE(waiter.get());
  EXPECT_FAILS(removed, "removed", queue.producer());
  EXPECT_FALSE(fs::exists(path()));
  EXPECT_TRUE(fs::is_empty(scratch.segments()));
  EXPECT_NE(open().id(), id);
}

TEST_F(Opening, ADeletedDirectoryStopsTakingSends) {
  Producer producer = open().producer();
  EXPECT_TRUE(eventually([&] {
    std::error_code refilled;
    fs::remove_all(path(), refilled);
    return fails(Errc::removed, "removed", [&] { producer.send("x"); });
  }));
}

std::map<std::string, std::string> contents_of(const fs::path& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::directory_iterator(directory))
    files[entry.path()] = read_file(entry);
  return files;
}

TEST_F(Inspecting, SeesALiveAClosedAndACrashedQueueAndChangesNone) {
  {
    const Queue queue = open();
    send_all(queue, {"a", "b"});
    Consumer consumer = queue.consumer("g");
    const Message held = take(consumer);
    const QueueStatus live = Inspector::open(path()).status();
    EXPECT_EQ(live.state, QueueState::live);
    ASSERT_EQ(live.processes.size(), 1U);
    EXPECT_EQ(live.processes[0].in_flight, 1U);
    EXPECT_EQ(live.groups.at(0).consuming_processes, 1U);
    const auto in_flight = Inspector::open(path()).pending("g", MessageState::in_flight);
    EXPECT_EQ(in_flight.at(0).holder, live.processes[0].id);
    EXPECT_EQ(in_flight.at(0).time_left, 30s);
  }
  const Inspector inspector = Inspector::open(path());
  EXPECT_EQ(inspector.status().state, QueueState::closed);

  crash_after([](const Queue& queue) {
    queue.producer().send("c");
    std::this_thread::sleep_for(
        1500ms);  // The log is then sealed and the state saved, as at a close.
  });
  const auto before = contents_of(path());
  EXPECT_EQ(inspector.status().state, QueueState::crashed);
  EXPECT_EQ(inspector.status().groups.at(0).stats.ready, 3U);
  EXPECT_EQ(inspector.pending("g", MessageState::ready, 2).size(), 2U);
  EXPECT_EQ(inspector.read(2).value().body(), "c");
  EXPECT_FALSE(inspector.read(3));
  EXPECT_EQ(inspector.verify().messages, 3U);
  EXPECT_TRUE(contents_of(path()) == before);
  EXPECT_TRUE(fs::is_empty(scratch.segments()));
}

TEST_F(Inspecting, OnlyASegmentWithNoDirectoryAndNoProcessIsAnOrphan) {
  std::optional<Queue> queue = open({.durability = Durability::memory});
  fs::rename(path(), scratch / "moved");
  EXPECT_THAT(find_orphan_segments(scratch.segments()), IsEmpty());
  queue.reset();
  const std::vector<OrphanSegment> orphans = find_orphan_segments(scratch.segments());
  ASSERT_EQ(orphans.size(), 1U);
  EXPECT_EQ(orphans[0].durability, Durability::memory);

  fs::rename(scratch / "moved", path());
  EXPECT_FALSE(remove_orphan_segment(orphans[0]));
  fs::remove_all(path());
  EXPECT_TRUE(remove_orphan_segment(orphans[0]));
  EXPECT_TRUE(fs::is_empty(scratch.segments()));
}

}  // namespace shmq::test
