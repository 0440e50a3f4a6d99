#include <csignal>

#include "cli.hpp"

namespace shmq::test {
namespace {

using namespace std::literals;

class Receive : public Cli {
 protected:
  void SetUp() override { ok("create q; seq 3 | shmq send q --lines"); }
};
using Read = Receive;

TEST_F(Receive, TakesOneAndFinishesItOnlyWithAck) {
  EXPECT_EQ(ok("shmq receive q"), "1\n");
  EXPECT_EQ(counts(), "[3,0,0,0]");
  EXPECT_EQ(ok("shmq receive q --max 2 --ack"), "1\n2\n");
  EXPECT_EQ(ok("shmq receive q --max 9 --ack"), "3\n");
  EXPECT_EQ(ok("shmq receive q --wait 10ms"), "");
}

TEST_F(Receive, NeverCreatesAQueue) {
  for (const char* line : {"shmq receive typo --create", "shmq read typo", "shmq-inspect typo",
                           "shmq purge typo --yes", "shmq work typo -- true"}) {
    EXPECT_TRUE(fails(line, 1, "typo")) << line;
  }
  EXPECT_FALSE(exists("typo"));
}

TEST_F(Receive, OnlyTheFirstGroupComesWithoutCreate) {
  EXPECT_EQ(ok("shmq receive q --group email --ack"), "1\n");
  EXPECT_TRUE(fails("shmq receive q --group emial", 1, "--create"));
  EXPECT_TRUE(fails("shmq receive q", 1, "(email)"));
  EXPECT_EQ(ok("shmq receive q --group audit --create"), "1\n");
  EXPECT_EQ(status("[.groups[].name]"), R"(["audit","email"])");
}

TEST_F(Receive, PrintsAsMessagesArriveAndStopsOnASignal) {
  Child receiver(shell("exec shmq receive q --all --ack --wait forever"));
  ASSERT_TRUE(eventually([&] { return receiver.out() == "1\n2\n3\n"; }));
  ok("shmq send q 4");
  ASSERT_TRUE(eventually([&] { return receiver.out() == "1\n2\n3\n4\n"; }));
  receiver.signal(SIGTERM);
  EXPECT_EQ(receiver.wait(), 0);
  EXPECT_EQ(status("[.state, .groups[0].lag]"), R"(["closed",0])");
}

TEST_F(Receive, FailedOutputAcksNothingAndCountsNoAttempt) {
  ok("shmq group create q default --max-attempts 1");
  EXPECT_TRUE(fails("shmq receive q --all --ack > /dev/full", 1, "standard output"));
  EXPECT_TRUE(fails("shmq receive q --all --ack >&-", 1, "standard output"));
  EXPECT_TRUE(
      fails("exec 3> >(true); wait $!; shmq receive q --all --ack >&3", 1, "standard output"));
  EXPECT_EQ(ok("shmq receive q --all --ack --json | jq -j .attempts"), "111");
}

TEST_F(Receive, NacksReleasesAndRejects) {
  EXPECT_EQ(ok("shmq receive q --max 9 --release"), "1\n2\n3\n");
  EXPECT_EQ(ok("shmq receive q --nack --delay 1h --json | jq -j .attempts"), "1");
  ok("shmq receive q --reject 'no such user'");
  EXPECT_EQ(counts(), "[1,0,1,1]");
  EXPECT_TRUE(fails("shmq receive q --ack --nack", 2, "excludes"));
  EXPECT_TRUE(fails("shmq receive q --all --max 2", 2, "excludes"));
  EXPECT_TRUE(fails("shmq receive q --delay 1s", 2, "--nack"));
}

TEST_F(Receive, AllEndsWhenUnackedMessagesComeAgain) {
  EXPECT_EQ(ok("shmq receive q --all --wait forever --visibility-timeout 1s"), "1\n2\n3\n");
}

TEST_F(Receive, AllDrainsOneKeyOfAnOrderedGroup) {
  ok("seq 4 6 | shmq send q --lines --key k");
  EXPECT_EQ(ok("shmq receive q --ordered --start 3 --all"), "4\n");
  EXPECT_EQ(ok("shmq receive q --all --ack"), "4\n5\n6\n");
}

TEST_F(Receive, AllDrainsMoreThanTheGroupHasSlots) {
  ok("seq 4 500 | shmq send q --lines");
  EXPECT_TRUE(fails("shmq receive q --max-pending 64 --all", 1, "max_pending"));
  EXPECT_EQ(ok("shmq receive q --all --ack | sort -n"), ok("seq 500"));
}

TEST_F(Receive, JsonCarriesAnyBytes) {
  ok("shmq receive q --all --ack; shmq send q --key $'\\xff'", "é\0\033\"\n"s);
  ok("shmq send q", "\xfe\xff");
  EXPECT_EQ(ok("shmq receive q --all --json | jq -c '[.offset, .key_base64, .body, .body_base64]'"),
            R"([3,"/w==","é\u0000\u001b\"\n",null])"
            "\n"
            R"([4,null,null,"/v8="])"
            "\n");
}

TEST_F(Receive, EscapesBodiesOnlyForATerminal) {
  ok("shmq send q $'\\e[2J'");
  EXPECT_EQ(ok("shmq read q --from 3"), "\033[2J\n");
  EXPECT_EQ(ok("script -qec 'shmq read q --from 3' /dev/null"), "\\x1b[2J\r\n");
}

TEST_F(Receive, ReportsDamageGoesOnAndFails) {
  ok("shmq send q the-victim; shmq send q 5");
  damage("the-victim");
  for (const char* line : {"shmq read q", "shmq receive q --all --ack"}) {
    const Outcome outcome = sh(line);
    EXPECT_EQ(outcome.exit_code, 1) << line;
    EXPECT_EQ(outcome.out, "1\n2\n3\n5\n") << line;
    EXPECT_TRUE(contains(outcome.err, "damage")) << line;
  }
  EXPECT_EQ(ok("shmq receive q --all"), "");
}

TEST_F(Read, StartsAtAnOffsetOrATimeAndJoinsNoGroup) {
  EXPECT_EQ(ok("shmq read q --from 1 --max 1"), "2\n");
  EXPECT_EQ(ok("shmq read q --from newest"), "");
  EXPECT_EQ(ok("shmq read q --from '1h ago'"), "1\n2\n3\n");
  EXPECT_EQ(
      ok(R"sh(shmq send q 4; shmq read q --from "$(shmq-inspect show q 3 --json | jq -r .sent_at)")sh"),
      "3\n4\n");
  EXPECT_EQ(status(".groups"), "[]");
}

TEST_F(Read, ResumesAfterWhatItWrote) {
  EXPECT_EQ(ok("shmq read q --name export --max 2"), "1\n2\n");
  EXPECT_TRUE(fails("shmq read q --name export > /dev/full", 1, "standard output"));
  EXPECT_EQ(ok("shmq read q --name export"), "3\n");
  EXPECT_EQ(ok("shmq reader remove q --name export; shmq read q --name export"), "1\n2\n3\n");
}

TEST_F(Read, SaysWhatItMissed) {
  ok("shmq read q --name export --max 1; shmq purge q --yes; shmq send q 4");
  EXPECT_EQ(status("[.problems[].kind]"), R"(["reader_behind"])");
  const Outcome outcome = sh("shmq read q --name export");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome.out, "4\n");
}

TEST_F(Read, FollowsUntilASignal) {
  Child reader(shell("exec shmq read q --from 2 --follow --name tail"));
  ASSERT_TRUE(eventually([&] { return reader.out() == "3\n"; }));
  ok("shmq send q 4");
  ASSERT_TRUE(eventually([&] { return reader.out() == "3\n4\n"; }));
  reader.signal(SIGINT);
  EXPECT_EQ(reader.wait(), 0);
  EXPECT_EQ(status(".readers"), R"([{"name":"tail","position":4}])");
}

}  // namespace
}  // namespace shmq::test
