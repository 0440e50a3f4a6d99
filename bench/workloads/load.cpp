#include "workloads/load.hpp"

#include "harness/crew.hpp"
#include "workloads/session.hpp"

namespace shmq::bench {
namespace {

constexpr std::size_t step = 1000;

void build_up(const Load& load, Session& session) {
  session.send(load.in_flight);
  session.hold(load.in_flight);
  session.send(load.backlog);
}

/// Returns the rate.
double cycle(Session& session, Seconds time) {
  const Clock::time_point start = Clock::now();
  double messages = 0;
  do {
    session.send(step);
    session.finish(step);
    messages += step;
  } while (Clock::now() - start < time);
  return messages / seconds_since(start);
}

}  // namespace

Metrics rate_under(const Load& load, Seconds time) {
  const test::Scratch scratch;
  Crew bystanders;
  for (std::size_t i = 0; i < load.bystanders; ++i) {
    bystanders.start([&] {
      Accounts unused;
      const Session session(open_queue(scratch, load.durability), load.bytes, unused);
      bystanders.ready();
      Crew::linger();
    });
    bystanders.await_ready();
  }
  return in_process([&] {
    Accounts accounts;
    Session session(open_queue(scratch, load.durability), load.bytes, accounts);
    build_up(load, session);
    cycle(session, time / 4);
    Metrics metrics{{"per_s", cycle(session, time)}};
    session.drain();
    return metrics;
  });
}

Metrics idle_under(const Load& load, Seconds time) {
  const test::Scratch scratch;
  Crew crew;
  crew.start([&] {
    Accounts accounts;
    Session session(open_queue(scratch, load.durability), load.bytes, accounts);
    cycle(session, {});
    build_up(load, session);
    crew.ready();
    Crew::linger();
  });
  crew.await_ready();
  crew.start([&] {
    Consumer consumer = open_queue(scratch, load.durability).consumer("bench");
    crew.ready();
    consumer.receive();
    throw std::runtime_error("an idle queue handed out a message");
  });
  crew.await_ready();
  crew.let_run(time / 4);

  const double cpu_before = crew.cpu_seconds();
  const Clock::time_point start = Clock::now();
  crew.let_run(time);
  return {{"cores", (crew.cpu_seconds() - cpu_before) / seconds_since(start)}};
}

}  // namespace shmq::bench
