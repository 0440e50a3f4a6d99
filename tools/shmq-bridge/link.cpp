#include "shmq-bridge/link.hpp"

namespace shmq::bridge {

bool Link::run(const std::function<bool(const Connection&)>& session) {
  for (;;) {
    try {
      // A new connection reads renewed certificates, and says why it fails. Until one succeeds the
      // old one goes on trying, as it may know of more servers.
      if (!connection_ || !connection_->has_server()) {
        connection_ = std::make_unique<Connection>(endpoint_);
      }
      return session(*connection_);
    } catch (const Outage& outage) {
      if (!has_worked_ && dynamic_cast<const Refusal*>(&outage) != nullptr) throw;
      if (!backoff_.wait(outage.what())) return false;
    }
  }
}

void Link::working() {
  has_worked_ = true;
  backoff_.reset();
}

}  // namespace shmq::bridge
