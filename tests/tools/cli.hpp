#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include <shmq/queue.hpp>

#include "support/child.hpp"
#include "support/scratch.hpp"

namespace shmq::test {

/// Runs lines of bash in a scratch directory, with the programs on PATH. `create DIR OPTION...`
/// makes a queue whose segment goes with the test.
class Cli : public testing::Test {
 protected:
  /// For a Child. Start the line with `exec` to signal the program itself.
  [[nodiscard]] std::vector<std::string> shell(const std::string& line) const;
  Outcome sh(const std::string& line, std::string_view input = {}) const;
  /// The output of a line that must succeed.
  std::string ok(const std::string& line, std::string_view input = {}) const;
  /// Whether a line exits with `exit_code` and has `cause` on standard error.
  [[nodiscard]] testing::AssertionResult fails(const std::string& line, int exit_code,
                                               std::string_view cause) const;

  /// What a jq filter makes of `shmq-inspect q --json`, without the last newline.
  [[nodiscard]] std::string status(const std::string& filter) const;
  /// "[ready,in_flight,delayed,dead]" of the first group of q.
  [[nodiscard]] std::string counts() const;
  [[nodiscard]] bool exists(std::string_view name) const;
  [[nodiscard]] Queue open() const;
  /// Flips a bit wherever the files of q hold `text`.
  void damage(std::string_view text) const;

  Scratch scratch_;
};

testing::AssertionResult contains(std::string_view text, std::string_view part);

}  // namespace shmq::test
