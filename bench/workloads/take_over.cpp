#include "workloads/take_over.hpp"

#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "harness/crew.hpp"
#include "workloads/session.hpp"

namespace shmq::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t probe_bytes = 1024;

enum Role { victim, survivor };

/// Only the sends that returned.
using Acknowledged = std::array<Ledger, 2>;

void send_one(Producer& producer, Role role, Acknowledged& sent) {
  std::this_thread::sleep_for(1ms);
  std::string body(probe_bytes, '\0');
  const std::uint64_t id = id_of(role, sent[role].count());
  compose(body, id);
  producer.send(body);
  sent[role].add(id);
}

bool runs_persister(const Queue& queue, pid_t pid) {
  const QueueStatus status = queue.status();
  return std::any_of(status.processes.begin(), status.processes.end(), [&](const auto& process) {
    return process.id == status.persister.process && process.pid == pid;
  });
}

void expect_all(const Queue& queue, const Acknowledged& sent) {
  const std::uint64_t cut_short = id_of(victim, sent[victim].count());
  Consumer consumer = queue.consumer("bench");
  Ledger received;
  while (const std::optional<Message> message = consumer.receive(0s)) {
    const std::uint64_t id = verify(message->body(), probe_bytes);
    if (id != cut_short) received.add(id);
  }
  reconcile(sent, {&received, 1});
}

}  // namespace

Metrics take_over(int signal) {
  const test::Scratch scratch;
  const auto sent = make_interprocess<Acknowledged>();
  Crew crew;
  const test::Child& holder = crew.start([&] {
    Producer producer = open_queue(scratch).producer();
    for (;;) send_one(producer, victim, *sent);
  });
  crew.await("the first send", [&] { return total(*sent) > 0; });

  return in_process([&] {
    const Queue queue = open_queue(scratch);
    Producer producer = queue.producer();
    // At random, so that the signal meets the library's periodic checks at any point.
    const auto blow = Clock::now() + 100ms + std::random_device()() % 250 * 1ms;
    while (Clock::now() < blow) send_one(producer, survivor, *sent);
    if (!runs_persister(queue, holder.pid())) throw std::runtime_error("the role moved too soon");

    const Clock::time_point start = Clock::now();
    holder.signal(signal);
    do {
      send_one(producer, survivor, *sent);
    } while (!runs_persister(queue, ::getpid()));
    Metrics metrics{{"time_s", seconds_since(start)}};
    expect_all(queue, *sent);
    return metrics;
  });
}

}  // namespace shmq::bench
