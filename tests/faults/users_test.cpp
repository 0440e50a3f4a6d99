// Several users, and root, on one queue.

#include <grp.h>
#include <sys/stat.h>

#include "faults/harness.hpp"

namespace shmq::test {
namespace {

// Numbers that need no account.
constexpr uid_t alice = 61'001;
constexpr uid_t bob = 61'002;
constexpr uid_t stranger = 61'003;
constexpr gid_t team = 61'100;

/// Each has a group of their own too, and all but the stranger are in the team.
void become(uid_t user) {
  must(::setgroups(user == stranger ? 0 : 1, &team), "setgroups");
  must(::setgid(user), "setgid");
  must(::setuid(user), "setuid");
  ::umask(077);
}

void as(uid_t user, const std::function<void()>& part) {
  in_child([&] {
    become(user);
    part();
  });
}

class Users : public Faults {
 protected:
  void SetUp() override {
    SKIP_UNLESS_ALLOWED([] { become(alice); }, "change users");
    // Open to all and sticky, like /tmp and /dev/shm.
    for (const auto& path : {scratch_.path(), segments_})
      must(::chmod(path.c_str(), 01777), "chmod");
  }

  /// Sends, and dies with the queue open.
  void crash_after_sending(const char* body, const QueueOptions& options = {}) const {
    const Queue queue = open(options);
    queue.producer().send(body);
    queue.trim();
    ::_exit(0);
  }

  void make_team_directory() const {
    std::filesystem::create_directory(path_);
    must(::chown(path_.c_str(), alice, team), "chown");
    must(::chmod(path_.c_str(), 0770), "chmod");
  }
};

TEST_F(Users, TwoShareAQueueByGroupUnderUmask077) {
  make_team_directory();
  as(alice, [&] { crash_after_sending("alice", {.mode = 0660}); });
  as(bob, [&] { crash_after_sending("bob, in her segment"); });
  scratch_.drop_segments();
  as(bob, [&] { crash_after_sending("bob, after a reboot"); });
  as(alice, [&] { open().producer().send("alice, in his segment"); });
  as(bob, [&] { EXPECT_EQ(drain(open()).size(), 4); });
  as(alice, [&] { EXPECT_EQ(open().stats("workers").lag, 0); });
  EXPECT_FALSE(has_segment());
  as(stranger, [&] {
    EXPECT_TRUE(
        throws([&] { std::ignore = open(); }, std::make_error_code(std::errc::permission_denied)));
  });
}

TEST_F(Users, RootTouchingAQueueLocksNobodyOut) {
  as(alice, [&] { open().producer().send("alice"); });
  in_child([&] {
    ::umask(077);
    open({.retention_age = 1h}).create_group("workers");
    crash_after_sending("root");
  });
  std::vector<std::filesystem::path> all = files("");
  all.push_back(*std::filesystem::directory_iterator(segments_));
  for (const std::filesystem::path& file : all) {
    struct stat status {};
    must(::stat(file.c_str(), &status), "stat");
    EXPECT_EQ(status.st_uid, alice) << file;
    EXPECT_EQ(status.st_mode & 0777, 0600) << file;
  }
  as(alice, [&] { EXPECT_EQ(drain(open()), (Bodies{"alice", "root"})); });
  EXPECT_FALSE(has_segment());
}

TEST_F(Users, RootTouchingAQueueOnAVolumeOfItsOwnLocksNobodyOut) {
  make_team_directory();
  must(::chown(path_.c_str(), 0, team), "chown");
  as(alice, [&] { open().producer().send("alice"); });
  in_child([&] { crash_after_sending("root"); });
  as(alice, [&] { EXPECT_EQ(drain(open()), (Bodies{"alice", "root"})); });
}

TEST_F(Users, WithoutPermissionTheErrorNamesTheRemedyAndNothingChanges) {
  const std::error_code denied = std::make_error_code(std::errc::permission_denied);
  as(alice, [&] { crash_after_sending("readable", {.mode = 0644}); });
  const std::vector<std::filesystem::path> before = files("");
  as(stranger, [&] {
    EXPECT_TRUE(
        throws([&] { std::ignore = open(); }, denied, {path_, "run as a user with access"}));
    EXPECT_TRUE(throws([&] { Queue::remove(path_); }, denied));
    EXPECT_TRUE(throws([&] { Queue::open(path_ / "inside"); }, denied, {"create the directory"}));
    // Reading is all that the inspector needs.
    const Inspector inspector = Inspector::open(path_);
    EXPECT_EQ(inspector.status().state, QueueState::crashed);
    EXPECT_EQ(inspector.read(0).value().body(), "readable");
    EXPECT_TRUE(inspector.verify().damage.empty());
  });
  EXPECT_EQ(files(""), before);
}

}  // namespace
}  // namespace shmq::test
