// One thread, one epoll set, and no call that blocks: sends the numbers below 10,000, reports how
// far they are on disk, and receives them. The last one is put off once, to show that a delay
// wakes the descriptor too.

#include <sys/epoll.h>
#include <unistd.h>

#include <iostream>
#include <string>

#include <shmq/shmq.hpp>

namespace {

using namespace std::chrono_literals;

constexpr int total = 10'000;

int checked(int result) {
  if (result < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
  return result;
}

class Loop {
 public:
  explicit Loop(const shmq::Queue& queue)
      : producer_(queue.producer()), consumer_(queue.consumer("epoll")) {
    for (const int fd : {producer_.fd(), consumer_.fd()}) {
      epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
      checked(::epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event));
    }
  }
  ~Loop() { ::close(epoll_); }

  void run() {
    send();
    while (sent_ < total || synced_ < sent_end_ || received_ < total) {
      epoll_event event{};
      if (checked(::epoll_wait(epoll_, &event, 1, -1)) != 1) continue;
      if (event.data.fd == producer_.fd()) {
        synced_ = producer_.poll_synced();  // A server would now answer the requests below this.
        send();
      } else {
        receive();
      }
    }
    std::cout << "sent " << sent_ << ", on disk below offset " << synced_ << ", received "
              << received_ << '\n';
  }

 private:
  /// Stops when the ring is full. The producer's descriptor says when to go on.
  void send() {
    for (; sent_ < total; ++sent_) {
      const std::optional<shmq::Offset> offset = producer_.try_send_async(std::to_string(sent_));
      if (!offset) return;
      sent_end_ = *offset + 1;
    }
  }

  /// The consumer's descriptor stays readable until a receive finds nothing.
  void receive() {
    while (consumer_.receive(message_, 0s)) {
      if (message_.body() == std::to_string(total - 1) && message_.attempts() == 1) {
        message_.nack(100ms);
      } else if (message_.ack()) {
        ++received_;
      }
    }
  }

  shmq::Producer producer_;
  shmq::Consumer consumer_;
  shmq::Message message_;
  int epoll_ = checked(::epoll_create1(EPOLL_CLOEXEC));
  int sent_ = 0;
  int received_ = 0;
  shmq::Offset sent_end_ = 0;
  shmq::Offset synced_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view argument = argc == 2 ? argv[1] : "";
  if (argument == "--version") {
    std::cout << "epoll-example " << shmq::version() << '\n';
  } else if (argument.empty() || argument.starts_with('-')) {
    const bool asked = argument == "--help";
    (asked ? std::cout : std::cerr) << "Usage: epoll-example DIR\nExample: epoll-example numbers\n";
    return asked ? 0 : 2;
  } else {
    Loop(shmq::Queue::open(argument)).run();
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "epoll-example: " << error.what() << '\n';
  return 1;
}
