#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include <shmq/message.hpp>

namespace shmq::tools {

using Json = nlohmann::ordered_json;

/// Sets `name` if the bytes are UTF-8, and otherwise `name`_base64.
void set_bytes(Json& object, const std::string& name, std::string_view bytes);

/// These end with a newline, and are all printable ASCII before it.
std::string json_line(const Json& value);
std::string json_line(const Record& record);
std::string json_line(const Message& message);

}  // namespace shmq::tools
