#pragma once

#include "shmq-bridge/connection.hpp"

namespace shmq::bridge {

/// Sets up secrets and TLS. A file that is missing or of the wrong kind is a Refusal.
void set_login(natsOptions* options, const Endpoint& endpoint);

}  // namespace shmq::bridge
