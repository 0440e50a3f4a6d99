#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "common/backoff.hpp"
#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

/// Keeps one half of the bridge going through outages.
class Link {
 public:
  Link(Endpoint endpoint, const std::stop_token& stop)
      : endpoint_(std::move(endpoint)), backoff_(stop) {}

  /// Calls `session`, and again after each Outage. Returns its result, or false on a stop.
  ///
  /// A Refusal is passed on until the link has worked once, since it is then most likely a mistake
  /// on the command line. Later it is someone's change to the servers, and is waited out.
  bool run(const std::function<bool(const Connection&)>& session);

  /// Tells that a message went through, or that none needs to.
  void working();

 private:
  Endpoint endpoint_;
  tools::Backoff backoff_;
  std::unique_ptr<Connection> connection_;
  bool has_worked_{};
};

}  // namespace shmq::bridge
