#include "shmq-bridge/inbox.hpp"

#include <algorithm>
#include <charconv>

namespace shmq::bridge {

Inbox::Inbox(const Connection& connection) {
  Owned<natsInbox, natsInbox_Destroy> name;
  check(natsInbox_Create(Into(name)), "make an inbox");
  prefix_ = std::string(name.get()) + '.';
  check(
      natsConnection_SubscribeSync(Into(subscription_), connection.get(), (prefix_ + '*').c_str()),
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

natsStatus Inbox::next(NatsMessage& message, std::int64_t wait_ms) const {
  return natsSubscription_NextMsg(Into(message), subscription_.get(), wait_ms);
}

}  // namespace shmq::bridge
