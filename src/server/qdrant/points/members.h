// JSON objects that can be changed, for the options that a collection keeps.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// The members of a JSON object, each as JSON.
using Members = std::map<std::string, std::string, std::less<>>;

/// Leaves out those that are null.
[[nodiscard]] Members members_of(const Json& object);
/// The members of the object that `parent` has under `key`, if it has one.
[[nodiscard]] Members members_at(const Members& parent, std::string_view key);
[[nodiscard]] std::string json_of(const Members& members);
/// Whether a member is that string.
[[nodiscard]] bool has_text(const Members& members, std::string_view key, std::string_view text);

/// Merges checked options into `stored`, and those of "hnsw_config" and "index" into their own.
/// Nulls are left out. "Disabled" removes a quantization, and "auto" a number of threads.
void merge_options(Members& stored, const Json& changes);

}  // namespace nearfield::server::qdrant
