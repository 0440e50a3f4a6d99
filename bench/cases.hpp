#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/metrics.hpp"

namespace shmq::bench {

/// One of the things that a case compares.
struct Contender {
  std::string name;
  std::function<Metrics()> run;
};

struct Case {
  std::string name;
  int rounds;
  std::vector<Contender> contenders;
};

/// `time` is how long an ordinary trial measures. `quick` shrinks backlogs and the long cases.
std::vector<Case> all_cases(Seconds time, bool quick);

}  // namespace shmq::bench
