#pragma once

#include <string>

namespace shop {

/// Has the provider at a Unix socket email `text`, unless it has seen `idempotency_key` before.
/// Throws if the provider is down or busy, or does not answer.
void send_email(const std::string& socket_path, const std::string& idempotency_key,
                const std::string& text);

}  // namespace shop
