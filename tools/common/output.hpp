#pragma once

#include <string_view>

namespace shmq::tools {

/// Writes all of `bytes` to standard output, unbuffered. Throws if it cannot.
void print(std::string_view bytes);

/// Writes "program: text" as one line of standard error, with control characters escaped.
void warn(std::string_view text);

}  // namespace shmq::tools
