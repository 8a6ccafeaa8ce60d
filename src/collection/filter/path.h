// Finds the values that a filter's key names in a record's metadata.
#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collection/filter/json_path.h"
#include "collection/filter/value.h"

namespace nearfield::collection {

/// A filter's key, split at its unescaped dots. In a record, each of those dots may lead into an
/// object or be part of a key: {"a", "b"} reaches both {"a": {"b": 1}} and {"a.b": 1}.
struct Path {
  std::vector<std::string> parts{};
  /// Whether a top-level key that equals the first part is stored with an underscore before it.
  /// Keys that only begin with that part are not: {"a", "b"} then reaches {"_a": {"b": 1}} and
  /// {"a.b": 1}. The LangChain store, which keeps the key "text" for itself, asks for this with the
  /// private operator {"$displaced": {"a.b": ...}}.
  bool is_displaced = false;
  std::optional<JsonPath> json_path{};  ///< In place of `parts`, for a key that is written as one.

  [[nodiscard]] bool has_function() const noexcept {
    return json_path && json_path->function != JsonPath::Function::kNone;
  }

  friend auto operator<=>(const Path&, const Path&) = default;
};

/// Splits a key at its unescaped dots, and removes its escapes.
[[nodiscard]] std::vector<std::string> split_key(std::string_view key);

/// The path that a key names. Throws kInvalidArgument for a JSONPath with a mistake.
[[nodiscard]] Path path_of(std::string_view key);

/// Calls `take(element, is_in_list)` for each element at `path`. A list on the way stands for its
/// objects, and `is_in_list` says whether there was one.
void visit_elements(dom::object metadata, const Path& path,
                    const std::function<void(dom::element, bool)>& take);

/// Calls `take` for each value at `path`. A list stands for its elements, on the way and at the
/// end.
void visit_values(dom::object metadata, const Path& path, const std::function<void(Value)>& take);

/// The values under which facets and groups count a record: the `comparable` ones at `path`,
/// ascending and each once. Null is a value; objects and empty lists have none. Their text stays in
/// the parser's memory.
[[nodiscard]] std::vector<Value> distinct_values(dom::object metadata, const Path& path);

}  // namespace nearfield::collection
