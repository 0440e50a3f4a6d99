#include <shmq/shmq.hpp>

#include "peers/peer.hpp"

namespace shmq::bench {
namespace {

class CopyingSender : public Sender {
 public:
  CopyingSender(const Setup& setup, const Queue& queue)
      : Sender(setup), producer_(queue.producer()) {
    for (std::size_t i = 0; i < setup.batch; ++i) batch_.push_back({.body = body(i)});
  }

  void send(std::size_t count) override {
    if (count == 1) {
      producer_.send(body(0));
    } else {
      producer_.send_batch(std::span(batch_).first(count));
    }
  }

 private:
  Producer producer_;
  std::vector<Outgoing> batch_;
};

class LoaningSender : public Sender {
 public:
  LoaningSender(const Setup& setup, const Queue& queue)
      : Sender(setup), producer_(queue.producer()) {}

  std::span<char> room() override {
    loan_ = producer_.loan(body(0).size());
    return {loan_->data(), loan_->size()};
  }

  void send(std::size_t /*count*/) override { producer_.send(std::move(*loan_)); }

 private:
  Producer producer_;
  std::optional<Loan> loan_;
};

class ShmqReceiver : public Receiver {
 public:
  explicit ShmqReceiver(Consumer consumer) : consumer_(std::move(consumer)) {}

  std::string_view receive() override {
    consumer_.receive(message_, forever);
    return message_.body();
  }

  void ack() override {
    if (!message_.ack()) throw std::runtime_error("shmq refused an ack");
  }

 private:
  Consumer consumer_;
  Message message_;
};

template <class SenderKind>
class Shmq : public Peer {
 public:
  Shmq(const Setup& setup, QueueOptions options) : Peer(setup), options_(std::move(options)) {
    options_.segment_dir = scratch().segments();
  }

  std::unique_ptr<Sender> sender() override {
    return std::make_unique<SenderKind>(setup(), open());
  }

  std::unique_ptr<Receiver> receiver(std::size_t /*index*/, std::size_t /*prefetch*/) override {
    const Queue queue = open();
    refuse_fallback(queue.status().persister);
    return std::make_unique<ShmqReceiver>(queue.consumer(
        "bench", setup().spin ? ConsumerOptions{.spin = forever} : ConsumerOptions{}));
  }

 private:
  [[nodiscard]] Queue open() const { return Queue::open(scratch() / "queue", options_); }

  /// A figure must not carry the name of a way of writing that the system refused.
  void refuse_fallback(const PersisterStatus& persister) const {
    if (!options_.io_engine) return;
    if (persister.io_engine != options_.io_engine || persister.direct_io != options_.direct_io) {
      throw std::runtime_error(not_available + "the system refuses this way of writing");
    }
  }

  QueueOptions options_;
};

bool add_writer(const std::string& name, IoEngine engine, bool direct) {
  return add_peer<Shmq<CopyingSender>>(name,
                                       QueueOptions{.io_engine = engine, .direct_io = direct});
}

const QueueOptions memory{.durability = Durability::memory};

const bool shmq_added = add_peer<Shmq<CopyingSender>>("shmq", QueueOptions{}) &&
                        add_peer<Shmq<CopyingSender>>("shmq-memory", memory) &&
                        add_peer<Shmq<LoaningSender>>("shmq-memory-loan", memory) &&
                        add_writer("shmq-uring-direct", IoEngine::io_uring, true) &&
                        add_writer("shmq-uring-buffered", IoEngine::io_uring, false) &&
                        add_writer("shmq-pwrite-direct", IoEngine::pwrite, true) &&
                        add_writer("shmq-pwrite-buffered", IoEngine::pwrite, false);

}  // namespace
}  // namespace shmq::bench
