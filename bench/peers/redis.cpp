// A stream and a consumer group, with `appendfsync always`, over a Unix socket. A batch is
// pipelined, and acks travel with the next read.

#include <hiredis/hiredis.h>

#include "harness/crew.hpp"
#include "peers/peer.hpp"

namespace shmq::bench {
namespace {

using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

class Connection {
 public:
  explicit Connection(const std::string& socket)
      : context_(redisConnectUnix(socket.c_str()), redisFree) {
    if (context_->err != 0) throw std::runtime_error(context_->errstr);
  }

  template <class... Arguments>
  void append(const char* format, Arguments... arguments) {
    redisAppendCommand(context_.get(), format, arguments...);
    ++unanswered_;
  }

  /// Sends what was appended, checks every reply and returns the last.
  Reply exchange() {
    Reply reply(nullptr, freeReplyObject);
    for (; unanswered_ > 0; --unanswered_) {
      void* next = nullptr;
      if (redisGetReply(context_.get(), &next) != REDIS_OK) {
        throw std::runtime_error(context_->errstr);
      }
      reply.reset(static_cast<redisReply*>(next));
      if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error(reply->str);
    }
    return reply;
  }

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
  std::size_t unanswered_{};
};

class Adder : public Sender {
 public:
  Adder(const Setup& setup, const std::string& socket) : Sender(setup), connection_(socket) {}

  void send(std::size_t count) override {
    for (std::size_t i = 0; i < count; ++i) {
      connection_.append("XADD jobs * body %b", body(i).data(), body(i).size());
    }
    connection_.exchange();
  }

 private:
  Connection connection_;
};

class GroupReader : public Receiver {
 public:
  GroupReader(const std::string& socket, std::size_t index, std::size_t prefetch)
      : connection_(socket), index_(static_cast<int>(index)), count_(static_cast<int>(prefetch)) {}

  std::string_view receive() override {
    if (entries_.empty()) {
      connection_.append("XREADGROUP GROUP bench %d COUNT %d BLOCK 0 STREAMS jobs >", index_,
                         count_);
      reply_ = connection_.exchange();
      const redisReply* list = reply_->element[0]->element[1];
      entries_ = {list->element, list->elements};
    }
    const redisReply* value = entries_.front()->element[1]->element[1];
    return {value->str, value->len};
  }

  void ack() override {
    connection_.append("XACK jobs bench %s", entries_.front()->element[0]->str);
    entries_ = entries_.subspan(1);
  }

 private:
  Connection connection_;
  int index_;
  int count_;
  Reply reply_{nullptr, freeReplyObject};
  std::span<redisReply*> entries_;
};

class Redis : public Peer {
 public:
  explicit Redis(const Setup& setup) : Peer(setup) {
    Connection connection(socket_);
    connection.append("XGROUP CREATE jobs bench 0 MKSTREAM");
    connection.exchange();
  }

  std::unique_ptr<Sender> sender() override { return std::make_unique<Adder>(setup(), socket_); }
  std::unique_ptr<Receiver> receiver(std::size_t index, std::size_t prefetch) override {
    return std::make_unique<GroupReader>(socket_, index, prefetch);
  }
  [[nodiscard]] double server_cpu_seconds() const override { return server_.cpu_seconds(); }

 private:
  std::string socket_ = scratch().segments() / "redis.sock";
  Server server_{{"redis-server", "--port", "0", "--unixsocket", socket_, "--dir", scratch().path(),
                  "--appendonly", "yes", "--appendfsync", "always", "--save", "",
                  "--auto-aof-rewrite-percentage", "0"},
                 socket_};
};

const bool redis_added = add_peer<Redis>("redis");

}  // namespace
}  // namespace shmq::bench
