#include "shmq-bridge/link.hpp"

namespace shmq::bridge {

bool Link::run(const std::function<bool(const Connection&)>& session) {
  for (;;) {
    try {
      if (!connection_ || connection_->closed()) connection_.emplace(endpoint_);
      connection_->require_server();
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
