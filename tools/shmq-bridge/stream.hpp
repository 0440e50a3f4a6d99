#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

struct StreamOptions {
  std::string name{};
  std::optional<std::string> subject{};
  std::optional<std::int64_t> replicas{};
};

using StreamInfo = Owned<jsStreamInfo, jsStreamInfo_Destroy>;

/// Returns null if there is no such stream.
StreamInfo find_stream(const Connection& connection, const std::string& name);

/// Finds or creates the stream. One that a bridge created is given the subject and replicas that
/// it lacks; for any other, that is a Refusal.
StreamInfo open_stream(const Connection& connection, const StreamOptions& options);

/// The subject to publish to.
std::string choose_subject(const jsStreamConfig& stream, const StreamOptions& options);

/// Warns if the stream's confirmation promises less than a user would expect.
void warn_if_fragile(const jsStreamConfig& stream, const StreamOptions& options);

std::uint64_t max_bytes_of(const jsStreamConfig& stream);

}  // namespace shmq::bridge
