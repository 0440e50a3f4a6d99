#include "provider_client.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <stdexcept>
#include <system_error>

namespace shop {
namespace {

template <class Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "the email provider");
  return result;
}

struct Socket {
  Socket() = default;
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { ::close(fd); }

  const int fd = checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
};

}  // namespace

void send_email(const std::string& socket_path, const std::string& idempotency_key,
                const std::string& text) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (socket_path.size() >= sizeof address.sun_path) {
    throw std::runtime_error(socket_path + " is too long for a socket; use a relative path");
  }
  socket_path.copy(address.sun_path, socket_path.size());

  const Socket socket;
  const timeval patience{.tv_sec = 30, .tv_usec = 0};
  checked(::setsockopt(socket.fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
  checked(::connect(socket.fd, reinterpret_cast<const sockaddr*>(&address), sizeof address));
  const std::string request = idempotency_key + '\t' + text + '\n';
  checked(::send(socket.fd, request.data(), request.size(), MSG_NOSIGNAL));

  std::array<char, 64> buffer{};
  const ssize_t size = checked(::recv(socket.fd, buffer.data(), buffer.size(), MSG_WAITALL));
  const std::string answer(buffer.data(), static_cast<std::size_t>(size));
  if (answer != "sent") throw std::runtime_error("the email provider answered \"" + answer + '"');
}

}  // namespace shop
