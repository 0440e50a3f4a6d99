#pragma once

#include <string>
#include <string_view>

#include <shmq/status.hpp>

namespace shmq::tools {

/// Says what is about to be lost. Unless `yes`, asks at the terminal, and throws if the answer is
/// no or nobody can be asked.
void confirm(std::string_view loss, bool yes);

/// "3 unfinished messages and 1 dead letter"
std::string describe_unfinished(const GroupStats& stats);

}  // namespace shmq::tools
