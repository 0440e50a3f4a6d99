#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shmq::test {

/// A real process, whose output is captured. It is killed with the object, or with the test.
class Child {
 public:
  /// Runs `body` in a fork. It exits 0 if that returns and 1 if it throws.
  explicit Child(const std::function<void()>& body);
  /// Runs a program, found on PATH, with `input` as its standard input.
  explicit Child(const std::vector<std::string>& command, std::string_view input = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  /// The exit code, or 128 plus the signal that ended the process.
  int wait();
  bool running();
  void signal(int number) const;
  /// These two return once the process is dead or stopped.
  void kill();
  void freeze();
  void resume() const;

 private:
  void collect(int options);

  int out_;
  int err_;
  pid_t pid_;
  std::optional<int> exit_code_;
};

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
};

Outcome run(const std::vector<std::string>& command, std::string_view input = {});

/// Writes a line to standard output at once, so that a kill cannot lose it.
void report(std::string_view line);

std::vector<std::string> lines_of(std::string_view text);

/// Polls until `condition` holds. Returns false if it still does not after `patience`.
bool eventually(const std::function<bool()>& condition,
                std::chrono::milliseconds patience = std::chrono::seconds(30));

}  // namespace shmq::test
