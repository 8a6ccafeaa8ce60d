#pragma once

#include <string_view>

#include "collection/filter/condition.h"

namespace nearfield::collection {

/// Parses what a filter gives for one key: a value, or operators. The condition refers to their
/// text. Errors name `key`.
[[nodiscard]] Condition parse_key(std::string_view key, Subject subject, dom::element given);

}  // namespace nearfield::collection
