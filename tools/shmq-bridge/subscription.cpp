#include "shmq-bridge/subscription.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

namespace shmq::bridge {
namespace {

constexpr Duration ack_wait = std::chrono::seconds(3);
constexpr std::int64_t max_unacked = 16 * std::int64_t{Subscription::max_batch};
constexpr std::int64_t max_batch_bytes = std::int64_t{8} << 20;

bool fits(const jsConsumerConfig& config) {
  const bool pushes = config.DeliverSubject != nullptr && *config.DeliverSubject != '\0';
  const bool limits_requests =
      config.MaxRequestBatch > 0 || config.MaxRequestExpires > 0 || config.MaxRequestMaxBytes > 0;
  return !pushes && !limits_requests && config.AckPolicy == js_AckExplicit &&
         config.MaxDeliver <= 0 && !config.HeadersOnly;
}

}  // namespace

Subscription::Subscription(const Connection& connection, std::string stream, std::string consumer)
    : connection_(connection), stream_(std::move(stream)), consumer_(std::move(consumer)) {
  Info info = find();
  if (!info) info = create();
  if (!fits(*info->Config)) {
    throw Refusal(fmt::format(
        "consumer {} must be a pull consumer of whole messages, with explicit acks and no limit on "
        "deliveries or requests; change it, or name a new one",
        consumer_));
  }

  jsSubOptions binding;
  jsSubOptions_Init(&binding);
  binding.Stream = stream_.c_str();
  binding.Consumer = consumer_.c_str();
  jsErrCode code{};
  const natsStatus status =
      js_PullSubscribe(Into(subscription_), connection.jetstream(), info->Config->FilterSubject,
                       consumer_.c_str(), nullptr, &binding, &code);
  check(status, "subscribe to consumer " + consumer_, code);
  // Each fetch has its own limits, and the client's would drop a large message.
  check(natsSubscription_SetPendingLimits(subscription_.get(), -1, -1), "lift the client's limits");
}

Subscription::Info Subscription::find() const {
  Info info;
  jsErrCode code{};
  const natsStatus status = js_GetConsumerInfo(Into(info), connection_.jetstream(), stream_.c_str(),
                                               consumer_.c_str(), nullptr, &code);
  if (code == JSConsumerNotFoundErr) return nullptr;
  check(status, "look up consumer " + consumer_, code);
  return info;
}

Subscription::Info Subscription::create() const {
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Durable = consumer_.c_str();
  config.DeliverPolicy = js_DeliverAll;
  config.AckPolicy = js_AckExplicit;
  config.AckWait = ack_wait.count();
  config.MaxAckPending = max_unacked;

  Info info;
  jsErrCode code{};
  const natsStatus status =
      js_AddConsumer(Into(info), connection_.jetstream(), stream_.c_str(), &config, nullptr, &code);
  check(status, "create consumer " + consumer_, code);
  return info;
}

std::vector<Delivery> Subscription::fetch(int limit, Duration wait) {
  jsFetchRequest request;
  jsFetchRequest_Init(&request);
  request.Batch = limit;
  request.MaxBytes = std::max(max_batch_bytes, 2 * natsConnection_GetMaxPayload(connection_.get()));
  request.Expires = wait.count();
  request.NoWait = true;  // With an expiry, this means: do not wait to fill the batch.

  natsMsgList list{};
  const natsStatus status = natsSubscription_FetchRequest(&list, subscription_.get(), &request);
  const Owned<natsMsgList, natsMsgList_Destroy> owner(&list);
  if (status == NATS_TIMEOUT || status == NATS_NOT_FOUND) return {};
  check(status, "fetch from consumer " + consumer_);

  std::vector<Delivery> deliveries;
  deliveries.reserve(static_cast<std::size_t>(list.Count));
  for (natsMsg*& message : std::span(list.Msgs, static_cast<std::size_t>(list.Count))) {
    Owned<jsMsgMetaData, jsMsgMetaData_Destroy> about;
    check(natsMsg_GetMetaData(Into(about), message), "read a message's sequence");
    deliveries.push_back({.sequence = about->Sequence.Stream,
                          .stored_at = about->Timestamp,
                          .repeated = about->NumDelivered > 1,
                          .message = NatsMessage(std::exchange(message, nullptr))});
  }
  return deliveries;
}

Progress Subscription::progress() const {
  connection_.require_server();
  const Info info = find();
  if (!info) throw Outage(fmt::format("consumer {} is gone", consumer_));
  return {.ack_floor = info->AckFloor.Stream,
          .delivered = info->Delivered.Stream,
          .unacked = static_cast<std::uint64_t>(info->NumAckPending),
          .undelivered = info->NumPending,
          .ack_wait = std::chrono::nanoseconds(info->Config->AckWait)};
}

}  // namespace shmq::bridge
