// Translates Qdrant's filters into a collection's `where`. Nothing here blocks.
#pragma once

#include <optional>
#include <string>

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

struct Schema;

/// Returns "{}" for no filter, and for one that has no conditions. `filter` may also be a single
/// condition, as in a formula. Throws kInvalidArgument, naming the place.
[[nodiscard]] std::string where_of(const std::optional<Json>& filter, const Schema& schema);

}  // namespace nearfield::server::qdrant
