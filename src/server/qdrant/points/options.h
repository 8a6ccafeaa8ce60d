// The options of Qdrant's collections and payload indexes. Most only tune Qdrant's own engine. They
// are checked all the same, because they are given back, and clients validate what they get.
#pragma once

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// Each throws kInvalidArgument, naming the place, unless the value is valid in Qdrant's API.
void check_create_collection(const Json& request);
void check_update_collection(const Json& request);
void check_create_vector(const Json& request);
void check_index_params(const Json& params);

/// Whether a collection's "vectors" is the one unnamed vector, and not a map of named ones.
[[nodiscard]] bool is_unnamed_vector(const Json& vectors);

}  // namespace nearfield::server::qdrant
