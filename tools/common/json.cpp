#include "common/json.hpp"

#include <nlohmann/json.hpp>

#include "common/text.hpp"

namespace shmq::tools {
namespace {

Json to_json(const Record& record) {
  Json object;
  object["offset"] = record.offset();
  object["sent_at"] = format_time(record.sent_at());
  set_bytes(object, "key", record.key());
  set_bytes(object, "dedup_id", record.dedup_id());
  Json headers = Json::array();
  for (const Header& header : record.headers()) {
    Json& pair = headers.emplace_back();
    set_bytes(pair, "name", header.name);
    set_bytes(pair, "value", header.value);
  }
  object["headers"] = std::move(headers);
  object["tombstone"] = record.tombstone();
  set_bytes(object, "body", record.body());
  return object;
}

}  // namespace

void set_bytes(Json& object, const std::string& name, std::string_view bytes) {
  if (is_utf8(bytes)) {
    object[name] = bytes;
  } else {
    object[name + "_base64"] = base64(bytes);
  }
}

std::string json_line(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

std::string json_line(const Record& record) { return json_line(to_json(record)); }

std::string json_line(const Message& message) {
  Json object = to_json(message);
  object["attempts"] = message.attempts();
  return json_line(object);
}

}  // namespace shmq::tools
