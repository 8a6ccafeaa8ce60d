#include "server/qdrant/filter/where.h"

#include <cstddef>

#include "collection/records/json.h"

namespace nearfield::server::qdrant::where {
namespace {

/// Joins parts after `opening`. A `neutral` part changes nothing, and a `decisive` one settles it.
std::string join(std::string_view opening, const std::vector<std::string>& parts,
                 std::string_view neutral, std::string_view decisive) {
  std::string list;
  std::string_view last = neutral;
  std::size_t count = 0;
  for (const std::string_view part : parts) {
    if (part == decisive) {
      return std::string(decisive);
    }
    if (part != neutral) {
      last = part;
      list += count++ > 0 ? "," : "";
      list +=
          part.starts_with(opening) ? part.substr(0, part.size() - 2).substr(opening.size()) : part;
    }
  }
  return count <= 1 ? std::string(last) : std::string(opening) + list + "]}";
}

}  // namespace

std::string member(std::string_view name, std::string_view json) {
  std::string text = "{";
  collection::append_json_string(text, name);
  text.append(":").append(json).append("}");
  return text;
}

std::string test(std::string_view key, std::string_view name, std::string_view json) {
  return member(key, member(name, json));
}

std::string all(const std::vector<std::string>& parts) {
  return join(R"({"$and":[)", parts, kEverything, kNothing);
}

std::string any(const std::vector<std::string>& parts) {
  return join(R"({"$or":[)", parts, kNothing, kEverything);
}

std::string negation(std::string_view part) {
  constexpr std::string_view kOpening = R"({"$not":)";
  return part.starts_with(kOpening)
             ? std::string(part.substr(0, part.size() - 1).substr(kOpening.size()))
             : member("$not", part);
}

}  // namespace nearfield::server::qdrant::where
