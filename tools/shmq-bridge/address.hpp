#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmq::bridge {

/// A list of server URLs, with the secret taken out so that the rest can be logged.
struct Address {
  std::vector<std::string> servers{};  ///< Each "host:port".
  std::string login{};                 ///< "user:password", a token, or empty.
  bool tls{};
};

/// Reads "[nats://|tls://][login@]host[:port]", or several with commas between. Throws
/// std::invalid_argument, whose text never repeats the input.
Address parse_address(std::string_view urls);

}  // namespace shmq::bridge
