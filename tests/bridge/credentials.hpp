#pragma once

#include <string>

namespace shmq::test {

/// A new operator with one JetStream account and one user, as NATS's `nsc` tool would make them.
struct Credentials {
  Credentials();

  std::string server_config;
  std::string seed;  ///< The user's secret.
  std::string file;  ///< What the user's .creds file holds.
};

}  // namespace shmq::test
