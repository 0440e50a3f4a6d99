#include <gtest/gtest.h>

#include "sim/audit.hpp"
#include "sim/runs.hpp"
#include "sim/user.hpp"

namespace shmq::sim {
namespace {

/// Strikes a process in `call`, and then has another send and the power cut.
void interrupt(World& world, Ambush& ambush, Fault fault, const std::function<void()>& call) {
  scheduler().spawn("victim", [&] { ambush.during(world, fault, "main", call); });
  ambush.await();
  User next(world, "next");
  next.run([](Hands& hands) { hands.send(1); });
  world.cut_power();
  audit(world);
}

TEST(Open, CreatorIsKilledAtEveryStep) {
  at_every_step([](Ambush& ambush) {
    World world;
    interrupt(world, ambush, Fault::kill, [&] { Queue::open(World::path, world.options); });
  });
}

TEST(Open, PowerIsCutWhileAFailedCreationIsUndone) {
  const auto director = [](Ambush& ambush) {
    World world;
    // The first sync that sees the config makes its name durable. The next one fails.
    int syncs_with_config = 0;
    disk().on_sync = [&] {
      const auto folder = disk().folders.find(World::path);
      const bool has_config = folder != disk().folders.end() && folder->second->find("shmq.config");
      disk().failure_odds = has_config && ++syncs_with_config == 2 ? 1 : 0;
    };
    scheduler().spawn("victim", [&] {
      ambush.during(world, Fault::power_cut, "main", [&] {
        try {
          Queue::open(World::path, world.options);
        } catch (const Error&) {
          return;
        }
        require(false, "the creation did not fail");
      });
    });
    ambush.await();
    disk().on_sync = nullptr;
    disk().failure_odds = 0;
    User(world, "next").run([](Hands& hands) { hands.send(1); });
    audit(world);
  };
  at_every_step(director, 4);
}

TEST(Open, PowerIsCutAtEveryStepOfRecovery) {
  at_every_step([](Ambush& ambush) {
    World world;
    User first(world, "first");
    first.run([](Hands& hands) {
      hands.send(3, {.size = 1000, .deduplicated = true});
      hands.receive().ack();
      hands.receive().reject();
      hands.consumer().flush();
      hands.send(1, {.size = 1000});
    });
    world.cut_power();
    interrupt(world, ambush, Fault::power_cut, [&] { Queue::open(World::path, world.options); });
  });
}

TEST(Open, RemoverIsKilledAtEveryStep) {
  at_every_step([](Ambush& ambush) {
    World world;
    User(world, "first").close();
    interrupt(world, ambush, Fault::kill, [] { Queue::remove(World::path); });
  });
}

TEST(Trap, StaleSegmentIsNotAdoptedAfterARestore) {
  for_each_seed(1, [] {
    World world;
    User first(world, "first");
    first.run([](Hands& hands) { hands.send(1); });
    scheduler().sleep(2s);
    std::vector<std::pair<std::shared_ptr<Inode>, Inode>> backup;
    for (const auto& [name, inode] : disk().folders.at(World::path)->names()) {
      backup.emplace_back(inode, *inode);
      backup.back().second.locks.clear();
    }
    first.run([](Hands& hands) { hands.queue.producer().send("not in the backup"); });
    world.kill(first.process());
    for (const auto& [inode, content] : backup) *inode = content;

    User(world, "second").run([](Hands& hands) {
      require(hands.queue.status().next == 1, "a segment that is ahead of the log was adopted");
      hands.send(1);
    });
    audit(world);
  });
}

TEST(Trap, CopyOfADirectoryDoesNotShareItsSegment) {
  for_each_seed(1, [] {
    World world;
    User original(world, "original");
    original.run([](Hands& hands) { hands.send(1); });
    const auto copy = disk().folders["/copy"] = std::make_shared<Folder>(false);
    for (const auto& [name, inode] : disk().folders.at(World::path)->names()) {
      std::string bytes(inode->size(), '\0');
      inode->read(0, bytes);
      copy->change({{name, std::make_shared<Inode>(++disk().inodes_made, false)}});
      copy->find(name)->write(0, bytes);
    }
    require(Queue::open("/copy").producer().send("only in the copy") == 1, "the copy is not whole");
    original.run([](Hands& hands) { hands.send(1); });
    original.close();
    audit(world);
  });
}

}  // namespace
}  // namespace shmq::sim
