// What people and other programs do to a queue's directory and its segment.

#include <fstream>
#include <thread>

#include "faults/harness.hpp"

namespace shmq::test {
namespace {

class Directory : public Faults {
 protected:
  /// Runs a line of sh in the directory that holds "queue".
  void shell(const std::string& line) const {
    const Outcome outcome = run({"sh", "-ec", "cd \"$0\"; " + line, scratch_.path()});
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  }

  /// Takes a backup between two sends, and leaves the segment behind with both in it.
  void back_up_and_crash() const {
    const auto sender = resident([](const Queue& queue) {
      queue.create_group("workers");
      queue.producer().send("backed up");
      queue.trim();
    });
    sender->kill();
    shell("cp -a queue backup");
    resident([](const Queue& queue) {
      queue.producer().send("later");
      drain(queue);
    })->kill();
    ASSERT_TRUE(has_segment());
  }

  void expect_as_backed_up() const {
    EXPECT_EQ(open().producer().send("after the restore"), 1);
    EXPECT_EQ(drain(open()), (Bodies{"backed up", "after the restore"}));
  }

  /// The layout's number and the release keep their places in every layout.
  void pose_as_another_release() const {
    std::fstream segment(std::filesystem::directory_iterator(segments_)->path());
    segment.seekp(8) << '\x63';
    segment.seekp(16) << "9.8.7" << '\0';
  }
};

TEST_F(Directory, ACopyOfALiveQueueIsAnotherQueue) {
  const Queue original = open();
  original.producer().send("shared");
  original.trim();
  shell("until cp -a queue copy; do rm -r copy; done");
  {
    const Queue copy = Queue::open(scratch_ / "copy");
    copy.producer().send("to the copy");
    original.producer().send("to the original");
    EXPECT_EQ(drain(copy), (Bodies{"shared", "to the copy"}));
  }
  Queue::remove(scratch_ / "copy");
  EXPECT_EQ(drain(open()), (Bodies{"shared", "to the original"}));
}

TEST_F(Directory, RestoredAsANewDirectoryItIgnoresTheOldSegment) {
  back_up_and_crash();
  shell("rm -r queue; cp -a backup queue");
  expect_as_backed_up();
  EXPECT_EQ(find_orphan_segments(segments_).size(), 1);
}

TEST_F(Directory, RestoredInPlaceItIgnoresTheOldSegment) {
  back_up_and_crash();
  shell("rm queue/*.log queue/*.state; cp backup/* queue/");
  expect_as_backed_up();
  EXPECT_FALSE(has_segment());
}

TEST_F(Directory, RemovalEndsTheWaitsOfThoseAttachedAndLeavesNothing) {
  for (const Durability durability : {Durability::disk, Durability::memory}) {
    const auto attached = [&](const std::function<void(const Queue&)>& step) {
      auto child = std::make_unique<Child>([&] {
        const Queue queue = open({.durability = durability});
        queue.create_group("workers");
        report("ready");
        const auto go_on = [&] {
          while (true) step(queue);
        };
        const testing::AssertionResult told = throws(go_on, Errc::removed);
        report(told ? "told" : told.message());
      });
      EXPECT_TRUE(says(*child, "ready"));
      return child;
    };
    const std::array children{
        attached([](const Queue& queue) { queue.producer().send(numbered(0, 9000)); }),
        attached([](const Queue& queue) { queue.consumer("workers").receive(); }),
        attached([](const Queue& queue) { queue.reader({.start = Start::newest}).fetch(); }),
        attached([](const Queue& queue) { std::ignore = queue.wait_acked("workers", 0); }),
        attached([](const Queue& queue) { queue.trim(); })};
    Queue::remove(path_);
    for (const auto& child : children) {
      EXPECT_TRUE(says(*child, "told"));
      EXPECT_EQ(child->wait(), 0);
    }
    EXPECT_FALSE(std::filesystem::exists(path_)) << testing::PrintToString(files(""));
    EXPECT_FALSE(has_segment());
  }
}

TEST_F(Directory, AProcessOfARemovedQueueDoesNotTouchItsSuccessor) {
  const auto old = resident([](const Queue& queue) { queue.producer().send("old"); });
  old->freeze();
  Queue::remove(path_);
  open().producer().send("new");
  old->resume();
  std::this_thread::sleep_for(300ms);
  EXPECT_EQ(drain(open()), Bodies{"new"});
}

TEST_F(Directory, DeletedByHandItStopsAcknowledging) {
  Producer producer = open().producer();
  shell("until rm -rf queue; do :; done");
  const auto send = [&] { producer.send("to nowhere"); };
  EXPECT_TRUE(eventually([&]() -> bool { return throws(send, Errc::removed); }));
  EXPECT_TRUE(eventually([&] { return !has_segment(); }));
}

TEST_F(Directory, FiveHundredOneShotSendsLeaveLittleBehind) {
  Queue::open(path_, {.segment_dir = segments_});
  shell("seq 500 | xargs -P 2 -n 1 " PROGRAMS_DIR "/shmq send queue");
  std::uintmax_t bytes = 0;
  for (const auto& file : files("")) bytes += std::filesystem::file_size(file);
  EXPECT_LE(files("").size(), 12) << testing::PrintToString(files(""));
  EXPECT_LT(bytes, 128 << 20);
  EXPECT_FALSE(has_segment());
  EXPECT_EQ(drain(Queue::open(path_)).size(), 500);
}

TEST_F(Directory, ANewcomerOfAnotherReleaseIsRefusedWithBothVersionsNamed) {
  const auto other = resident([](const Queue& queue) { queue.producer().send("kept"); });
  pose_as_another_release();
  EXPECT_TRUE(throws([&] { std::ignore = open(); }, Errc::unsupported,
                     {"9.8.7", "layout 99", std::string(version())}));
  // Once that release has gone, the log is all that counts.
  other->kill();
  EXPECT_EQ(drain(open()), Bodies{"kept"});
}

TEST_F(Directory, AnotherReleasesMemoryQueueIsNeverDiscarded) {
  open({.durability = Durability::memory}).producer().send("only here");
  pose_as_another_release();
  EXPECT_TRUE(throws([&] { std::ignore = open(); }, Errc::unsupported, {"9.8.7", "drain"}));
  EXPECT_TRUE(has_segment());
}

}  // namespace
}  // namespace shmq::test
