// PUSH and PULL over ipc://. Each sender connects to every receiver, so there is no broker.

#include <zmq.hpp>

#include "peers/peer.hpp"

namespace shmq::bench {
namespace {

zmq::socket_t make_socket(zmq::socket_type type, const Setup& setup) {
  static zmq::context_t context;
  zmq::socket_t socket(context, type);
  const int depth = static_cast<int>(std::min<std::size_t>((10 << 20) / setup.bytes, 32'768));
  socket.set(zmq::sockopt::sndhwm, depth);
  socket.set(zmq::sockopt::rcvhwm, depth);
  socket.set(zmq::sockopt::reconnect_ivl, 1);
  return socket;
}

class Push : public Sender {
 public:
  Push(const Setup& setup, zmq::socket_t socket) : Sender(setup), socket_(std::move(socket)) {}

  void send(std::size_t count) override {
    for (std::size_t i = 0; i < count; ++i) socket_.send(zmq::buffer(body(i)));
  }

 private:
  zmq::socket_t socket_;
};

class Pull : public Receiver {
 public:
  explicit Pull(zmq::socket_t socket) : socket_(std::move(socket)) {}

  std::string_view receive() override {
    return socket_.recv(message_) ? message_.to_string_view() : std::string_view();
  }

 private:
  zmq::socket_t socket_;
  zmq::message_t message_;
};

class ZeroMq : public Peer {
 public:
  using Peer::Peer;

  std::unique_ptr<Sender> sender() override {
    zmq::socket_t socket = make_socket(zmq::socket_type::push, setup());
    for (std::size_t i = 0; i < setup().receivers; ++i) socket.connect(endpoint(i));
    return std::make_unique<Push>(setup(), std::move(socket));
  }

  std::unique_ptr<Receiver> receiver(std::size_t index, std::size_t /*prefetch*/) override {
    zmq::socket_t socket = make_socket(zmq::socket_type::pull, setup());
    socket.bind(endpoint(index));
    return std::make_unique<Pull>(std::move(socket));
  }

 private:
  [[nodiscard]] std::string endpoint(std::size_t index) const {
    return "ipc://" + (scratch().segments() / std::to_string(index)).string();
  }
};

const bool zeromq_added = add_peer<ZeroMq>("zeromq");

}  // namespace
}  // namespace shmq::bench
