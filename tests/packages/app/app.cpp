#include <cstdio>

#include <shmq/shmq.hpp>

int main() {
  const shmq::Queue queue = shmq::Queue::open("q");
  queue.producer().send("hello");
  try {
    static_cast<void>(queue.stats("nobody"));
  } catch (const shmq::Error&) {  // Its type must cross a shared library's edge.
    shmq::Worker(queue, "app", {.until_empty = true}).run([](shmq::Job& job) {
      std::puts(std::string(job.body()).c_str());
    });
  }
}
