// The limit for a round trip: one cache line, whose first word changes when the rest is ready.

#include <array>
#include <atomic>

#include "harness/payload.hpp"
#include "harness/system.hpp"
#include "peers/peer.hpp"

namespace shmq::bench {
namespace {

constexpr std::size_t line_bytes = 64;

struct Line {
  std::atomic<std::uint64_t> id;
  std::array<char, line_bytes - word_bytes> rest;
};

class LineSender : public Sender {
 public:
  LineSender(const Setup& setup, Line& line) : Sender(setup), line_(line) {}

  void send(std::size_t /*count*/) override {
    std::memcpy(line_.rest.data(), body(0).data() + word_bytes, line_.rest.size());
    line_.id.store(word_at(body(0), 0), std::memory_order_release);
  }

 private:
  Line& line_;
};

class LineReceiver : public Receiver {
 public:
  explicit LineReceiver(const Line& line) : line_(line) {}

  std::string_view receive() override {
    const std::uint64_t previous = id_;
    while (id_ == previous) id_ = line_.id.load(std::memory_order_acquire);
    return {reinterpret_cast<const char*>(&line_), line_bytes};
  }

 private:
  const Line& line_;
  std::uint64_t id_{};
};

class PingPong : public Peer {
 public:
  using Peer::Peer;

  std::unique_ptr<Sender> sender() override {
    return std::make_unique<LineSender>(setup(), *line_);
  }
  std::unique_ptr<Receiver> receiver(std::size_t /*index*/, std::size_t /*prefetch*/) override {
    return std::make_unique<LineReceiver>(*line_);
  }

 private:
  std::shared_ptr<Line> line_ = make_interprocess<Line>();
};

const bool ping_pong_added = add_peer<PingPong>("ping-pong");

}  // namespace
}  // namespace shmq::bench
