#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <utility>

namespace shmq::sim {

using Time = std::chrono::nanoseconds;
using namespace std::chrono_literals;

/// The one source of chance in a run.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  std::uint64_t below(std::uint64_t end) { return bits() % end; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  /// Each order of magnitude is as likely as the next.
  std::uint64_t spread(std::uint64_t least, std::uint64_t most) {
    const double ratio = static_cast<double>(most) / static_cast<double>(least);
    const double exponent = static_cast<double>(below(1024)) / 1023;
    return static_cast<std::uint64_t>(static_cast<double>(least) * std::pow(ratio, exponent));
  }
  Time spread(Time least, Time most) { return Time(spread(least.count(), most.count())); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace shmq::sim
