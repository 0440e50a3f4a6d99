#include "shmq-bridge/inbox.hpp"

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace shmq::bridge {

/// The client's thread shares it, and may outlast the Inbox by a moment.
struct Inbox::Tray {
  using Share = std::shared_ptr<Tray>;

  static void put(natsConnection*, natsSubscription*, natsMsg* message, void* share) {
    Tray& tray = **static_cast<Share*>(share);
    const std::lock_guard lock(tray.mutex);
    tray.messages.emplace_back(message);
    if (tray.messages.size() == tray.enough) tray.filled.notify_one();
  }
  static void let_go(void* share) { delete static_cast<Share*>(share); }

  std::mutex mutex;
  std::condition_variable filled;
  std::vector<NatsMessage> messages;
  std::size_t enough{};
};

Inbox::Inbox(const Connection& connection) : tray_(std::make_shared<Tray>()) {
  Owned<natsInbox, natsInbox_Destroy> name;
  check(natsInbox_Create(Into(name)), "make an inbox");
  prefix_ = std::string(name.get()) + '.';
  auto share = std::make_unique<Tray::Share>(tray_);
  check(natsConnection_Subscribe(Into(subscription_), connection.get(), (prefix_ + '*').c_str(),
                                 Tray::put, share.get()),
        "listen for answers");
  check(natsSubscription_SetOnCompleteCB(subscription_.get(), Tray::let_go, share.release()),
        "listen for answers");
  // The requests bound what arrives, and the client's own limits would drop a large message.
  check(natsSubscription_SetPendingLimits(subscription_.get(), -1, -1), "lift the client's limits");
}

std::string Inbox::address(std::uint64_t ticket) const { return prefix_ + std::to_string(ticket); }

std::uint64_t Inbox::ticket_of(const natsMsg* answer) const {
  std::string_view subject = natsMsg_GetSubject(answer);
  subject.remove_prefix(std::min(prefix_.size(), subject.size()));
  std::uint64_t ticket = 0;
  std::from_chars(subject.data(), subject.data() + subject.size(), ticket);
  return ticket;
}

std::vector<NatsMessage> Inbox::take(std::size_t enough, Duration wait) {
  std::unique_lock lock(tray_->mutex);
  tray_->enough = enough;
  tray_->filled.wait_for(lock, std::chrono::nanoseconds(wait),
                         [&] { return tray_->messages.size() >= enough; });
  return std::exchange(tray_->messages, {});
}

bool is_unheard(natsMsg* answer) {
  return natsMsg_GetReply(answer) == nullptr && natsMsg_IsNoResponders(answer);
}

}  // namespace shmq::bridge
