#pragma once

#include <shmq/shmq.hpp>

#include "harness/payload.hpp"
#include "support/scratch.hpp"

namespace shmq::bench {

inline Queue open_queue(const test::Scratch& scratch, Durability durability = Durability::disk) {
  return Queue::open(scratch / "queue",
                     {.durability = durability, .segment_dir = scratch.segments()});
}

/// What the processes of a trial have sent and received, taking turns.
struct Accounts {
  Ledger sent;
  Ledger received;

  void reconcile() const { bench::reconcile({&sent, 1}, {&received, 1}); }
};

/// Both ends of a shmq queue, for the workloads that have no peer.
class Session {
 public:
  Session(const Queue& queue, std::size_t bytes, Accounts& accounts)
      : producer_(queue.producer()),
        consumer_(queue.consumer("bench", {.visibility_timeout = std::chrono::hours(1)})),
        body_(bytes, '\0'),
        accounts_(accounts) {}

  /// Returns once all are on disk.
  void send(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t id = accounts_.sent.count();
      compose(body_, id);
      producer_.send_async(body_);
      accounts_.sent.add(id);
    }
    producer_.flush();
  }

  /// Receives messages and leaves them in flight.
  void hold(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) receive();
  }

  void finish(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      receive();
      if (!message_.ack()) throw std::runtime_error("an ack was refused");
    }
  }

  /// Finishes what is left, and checks that everything arrived.
  void drain() {
    finish(accounts_.sent.count() - accounts_.received.count());
    accounts_.reconcile();
  }

 private:
  void receive() {
    if (!consumer_.receive(message_, std::chrono::seconds(10))) {
      throw std::runtime_error("a message did not arrive");
    }
    accounts_.received.add(verify(message_.body(), body_.size()));
  }

  Producer producer_;
  Consumer consumer_;
  Message message_;
  std::string body_;
  Accounts& accounts_;
};

}  // namespace shmq::bench
