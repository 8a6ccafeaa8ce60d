// The text that a Text field reads, for those who embed it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield::collection {

/// For each JSON object, the strings under `key`, a line each, or nullopt if it has none. Throws
/// kInvalidArgument if an object is malformed.
[[nodiscard]] std::vector<std::optional<std::string>> texts_under(
    std::string_view key, std::span<const std::string> metadata);

}  // namespace nearfield::collection
