#pragma once

#include <termios.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <shmq/types.hpp>

#include "common/descriptor.hpp"

namespace shmq::tools {

enum class Style : std::uint8_t { plain, heading, good, bad, graph };

/// Text in one style. Each character takes one column.
struct Span {
  std::string text{};
  Style style{};
};
using Line = std::vector<Span>;

struct Screen {
  std::size_t columns{};
  std::size_t rows{};
  bool unicode{};
};

/// Takes over the terminal, and restores it when destroyed and while suspended.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] Screen screen() const;
  /// Cuts off what does not fit.
  void draw(const std::vector<Line>& lines) const;
  /// Returns early when the screen needs drawing again, and false when it is time to quit.
  bool wait(Duration time);

 private:
  void enter();
  void leave() noexcept;
  bool handle_signal();

  Descriptor signals_;
  bool colour_;
  bool unicode_;
  std::optional<termios> saved_;  // Empty if there is no keyboard.
};

}  // namespace shmq::tools
