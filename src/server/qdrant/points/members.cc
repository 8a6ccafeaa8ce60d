#include "server/qdrant/points/members.h"

namespace nearfield::server::qdrant {
namespace {

void write_without_nulls(JsonWriter& json, dom::element value) {
  if (!value.is_object()) {
    json.value(value);
    return;
  }
  json.begin_object();
  for (const auto [name, member] : dom::object(value)) {
    if (!member.is_null()) {
      write_without_nulls(json.key(name), member);
    }
  }
  json.end_object();
}

}  // namespace

Members members_of(const Json& object) {
  Members members;
  for (const auto& [name, value] : object.members()) {
    if (!value.is_null()) {
      members.insert_or_assign(std::string(name), value.dump());
    }
  }
  return members;
}

Members members_at(const Members& parent, std::string_view key) {
  const auto found = parent.find(key);
  if (found == parent.end()) {
    return {};
  }
  const JsonDocument document(found->second);
  return members_of({document.root().element(), concat("the stored setting \"", key, '"')});
}

std::string json_of(const Members& members) {
  JsonWriter json;
  json.begin_object();
  for (const auto& [name, value] : members) {
    json.key(name).raw(value);
  }
  return json.end_object().take();
}

void merge_options(Members& stored, const Json& changes) {
  for (const auto& [name, value] : changes.members()) {
    if (value.is_null()) {
      continue;
    }
    if (name == "hnsw_config" || name == "index") {
      Members inner = members_at(stored, name);
      merge_options(inner, value);
      stored[std::string(name)] = json_of(inner);
    } else if (value.is_text() &&
               (name == "quantization_config" || name == "max_optimization_threads")) {
      stored.erase(std::string(name));
    } else {
      JsonWriter json;
      write_without_nulls(json, value.element());
      stored[std::string(name)] = json.take();
    }
  }
}

bool has_text(const Members& members, std::string_view key, std::string_view text) {
  const auto found = members.find(key);
  return found != members.end() && found->second == JsonWriter().text(text).take();
}

}  // namespace nearfield::server::qdrant
