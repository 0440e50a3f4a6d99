// The benchmark's own checks must be able to fail, and its percentiles must be right.

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "harness/payload.hpp"
#include "harness/system.hpp"
#include "workloads/flow.hpp"

namespace shmq::bench {
namespace {

using namespace std::chrono_literals;

using Fault = void (*)(std::string& body, std::uint64_t id);

/// Throws what is sent away and makes the same messages up again, but for a fault in each.
class Forger : public Peer {
 public:
  Forger(const Setup& setup, Fault fault) : Peer(setup), fault_(fault) {}

  std::unique_ptr<Sender> sender() override { return std::make_unique<End>(*this); }
  std::unique_ptr<Receiver> receiver(std::size_t /*index*/, std::size_t /*prefetch*/) override {
    return std::make_unique<End>(*this);
  }

 private:
  class End final : public Sender, public Receiver {
   public:
    explicit End(Forger& peer) : Sender(peer.setup()), peer_(peer) {}

    void send(std::size_t count) override { *peer_.sent_ += count; }

    std::string_view receive() override {
      while (next_ == *peer_.sent_) std::this_thread::sleep_for(1ms);
      body_.resize(body(0).size());
      compose(body_, next_);
      peer_.fault_(body_, next_++);
      return body_;
    }

   private:
    Forger& peer_;
    std::uint64_t next_{};
    std::string body_;
  };

  Fault fault_;
  std::shared_ptr<std::atomic<std::uint64_t>> sent_ =
      make_interprocess<std::atomic<std::uint64_t>>();
};

/// Runs ever longer trials until one has sent enough, and returns its error.
std::string complaint(Fault fault, std::size_t receivers) {
  const auto make = [&](const Setup& setup) { return std::make_unique<Forger>(setup, fault); };
  try {
    const Flow flow{.bytes = 64, .batch = 2, .receivers = receivers};
    for (Seconds time = 10ms; run(flow, make, time).at("per_s") == 0;) time *= 2;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "none";
}

void expect_complaint(Fault fault, std::string_view expected) {
  for (const std::size_t receivers : {0, 1}) {
    const std::string actual = complaint(fault, receivers);
    EXPECT_NE(actual.find(expected), std::string::npos) << actual;
  }
}

TEST(Flow, AcceptsASoundQueue) {
  expect_complaint([](std::string& /*body*/, std::uint64_t /*id*/) {}, "none");
}

TEST(Flow, NoticesAChangedByte) {
  expect_complaint([](std::string& body, std::uint64_t /*id*/) { ++body.back(); }, "wrong bytes");
}

TEST(Flow, NoticesAShortMessage) {
  expect_complaint([](std::string& body, std::uint64_t /*id*/) { body.pop_back(); }, "wrong size");
}

TEST(Flow, NoticesARepeatInPlaceOfALostMessage) {
  expect_complaint([](std::string& body, std::uint64_t id) { compose(body, id == 1 ? 0 : id); },
                   "not the messages sent");
}

TEST(Histogram, AgreesWithSortedSamples) {
  std::mt19937_64 random(1);
  std::vector<std::int64_t> samples(10'000);
  const auto histogram = std::make_unique<Histogram>();
  for (std::int64_t& sample : samples) {
    const std::uint64_t dropped_bits = 1 + random() % 63;
    sample = static_cast<std::int64_t>(random() >> dropped_bits);
    histogram->record(std::chrono::nanoseconds(sample));
  }
  std::sort(samples.begin(), samples.end());
  for (std::size_t sixteenths = 1; sixteenths <= 16; ++sixteenths) {
    const auto exact = static_cast<double>(samples[samples.size() * sixteenths / 16 - 1]);
    const auto found = histogram->quantile(static_cast<double>(sixteenths) / 16).count();
    EXPECT_NEAR(static_cast<double>(found), exact, exact * 0.004) << sixteenths;
  }
}

}  // namespace
}  // namespace shmq::bench
