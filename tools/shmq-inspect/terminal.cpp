#include "terminal.hpp"

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>

#include "common/output.hpp"
#include "table.hpp"

namespace shmq::tools {
namespace {

// The alternate screen, with no cursor and no wrapping; and back.
constexpr std::string_view take_screen = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view restore_screen = "\033[?7h\033[?25h\033[?1049l";

int catch_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
    ::sigaddset(&signals, number);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return checked(::signalfd(-1, &signals, SFD_CLOEXEC), "cannot wait for signals");
}

bool wants_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  return refusal == nullptr || *refusal == '\0';
}

bool shows_unicode() {
  std::setlocale(LC_CTYPE, "");
  return std::string_view(::nl_langinfo(CODESET)) == "UTF-8";
}

std::string_view escape_for(Style style) {
  constexpr std::array escapes{"\033[0m", "\033[1m", "\033[32m", "\033[33m", "\033[36m"};
  return escapes.at(static_cast<std::size_t>(style));
}

std::size_t characters_in(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

Terminal::Terminal()
    : signals_(catch_signals()), colour_(wants_colour()), unicode_(shows_unicode()) {
  enter();
}

Terminal::~Terminal() { leave(); }

void Terminal::enter() {
  print(take_screen);
  termios modes{};
  if (::tcgetattr(STDIN_FILENO, &modes) != 0) return;
  saved_ = modes;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void Terminal::leave() noexcept {
  if (saved_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_);
  try {
    print(restore_screen);
  } catch (const std::system_error&) {
    // The terminal is gone.
  }
}

Screen Terminal::screen() const {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) {
    return {80, 24, unicode_};
  }
  return {size.ws_col, size.ws_row, unicode_};
}

void Terminal::draw(const std::vector<Line>& lines) const {
  const Screen size = screen();
  std::string frame = "\033[H";
  for (std::size_t row = 0; row < size.rows; ++row) {
    frame += row == 0 ? "\033[K" : "\r\n\033[K";
    if (row >= lines.size()) continue;
    std::size_t room = size.columns;
    for (const Span& span : lines[row]) {
      const std::string text = clip(span.text, room);
      room -= std::min(room, characters_in(text));
      if (colour_) frame += escape_for(span.style);
      frame += text;
      if (colour_) frame += escape_for(Style::plain);
    }
  }
  print(frame);
}

bool Terminal::wait(Duration time) {
  std::array<pollfd, 2> sources{
      {{signals_.get(), POLLIN, 0}, {saved_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(time).count();
  if (::poll(sources.data(), sources.size(), static_cast<int>(std::max(milliseconds, 0L))) <= 0)
    return true;
  if (sources[0].revents != 0) return handle_signal();
  char key = 0;
  return ::read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}

bool Terminal::handle_signal() {
  signalfd_siginfo caught{};
  checked(::read(signals_.get(), &caught, sizeof caught), "cannot read a signal");
  if (caught.ssi_signo == SIGTSTP) {
    leave();
    ::raise(SIGSTOP);
    enter();
    return true;
  }
  return caught.ssi_signo == SIGWINCH;
}

}  // namespace shmq::tools
