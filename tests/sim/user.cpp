#include "sim/user.hpp"

namespace shmq::sim {

CheckedConsumer& Hands::consumer() {
  if (!consumer_) consumer_.emplace(*world_, queue);
  return *consumer_;
}

void Hands::send(std::size_t count, const Letter& letter) {
  while (count-- > 0) require(producer.send(Letter(letter)), "a send failed");
}

CheckedMessage& Hands::receive(Time timeout) {
  std::optional<CheckedMessage> message = consumer().receive(timeout);
  require(message.has_value(), "points 2 and 7: a message that is due did not come");
  return held.emplace_back(std::move(*message));
}

std::size_t Hands::ack_all(Time timeout) {
  std::size_t count = 0;
  for (; std::optional<CheckedMessage> message = consumer().receive(timeout); ++count) {
    message->ack();
  }
  return count;
}

User::User(World& world, const std::string& name)
    : process_(&world.spawn(name, [this, &world](const Queue& queue) {
        for (Hands hands(world, queue); !dismissed_;) {
          if (task_) task_(hands);
          task_ = nullptr;
          scheduler().wake(process_, 1);
          scheduler().wait(this, 1h);
        }
      })) {
  finish();
  require(process_->alive, "point 7: {} could not open the queue", name);
}

void User::close() {
  resume();
  dismissed_ = true;
  scheduler().wake(this, 1);
  World::await_exit(*process_);
}

void User::start(Task task) {
  task_ = std::move(task);
  scheduler().wake(this, 1);
}

void User::finish() const {
  for (const Time limit = now() + 10min; task_ && process_->alive;) {
    require(now() < limit, "point 7: {} is stuck", process_->name);
    scheduler().wait(process_, 5ms);
  }
}

void User::run(Task task) {
  start(std::move(task));
  finish();
}

void User::resume() const {
  process_->frozen_until = {};
  finish();
}

}  // namespace shmq::sim
