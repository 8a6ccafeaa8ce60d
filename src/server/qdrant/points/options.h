// The options of Qdrant's collections and payload indexes. Most only tune Qdrant's own engine. They
// are checked all the same, because they are given back, and clients validate what they get.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// The members of a JSON object, each as JSON.
using Members = std::map<std::string, std::string, std::less<>>;

[[nodiscard]] Members members_of(const Json& object);
/// Those of the object that `parent` has under `key`, if it has one.
[[nodiscard]] Members members_at(const Members& parent, std::string_view key);
[[nodiscard]] std::string json_of(const Members& members);

/// Merges checked options into `stored`, and those of "hnsw_config" into its own. Nulls are left
/// out, and "Disabled" removes a "quantization_config".
void merge_options(Members& stored, const Json& changes);

/// Each throws kInvalidArgument, naming the place, unless the value is valid in Qdrant's API.
void check_create_collection(const Json& request);
void check_update_collection(const Json& request);
void check_create_vector(const Json& request);
void check_index_params(const Json& params);

/// Whether a collection's "vectors" is the one unnamed vector, and not a map of named ones.
[[nodiscard]] bool is_unnamed_vector(const Json& vectors);

}  // namespace nearfield::server::qdrant
