// Keys in the notation of JSONPath, which say exactly where a value is.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "collection/filter/value.h"

namespace nearfield::collection {

[[nodiscard]] inline bool is_json_path(std::string_view key) noexcept {
  return key.starts_with("$.") || key.starts_with("$[");
}

///     path = "$" member {member | "[" integer "]" | "[*]"} ["." function "()"]
///     member = "." name | '["' text '"]' | "['" text "']"
struct JsonPath {
  using EachElement = std::monostate;
  /// A key of an object, an index of a list, which counts from its end if it is negative, or [*].
  using Step = std::variant<std::string, std::int64_t, EachElement>;
  /// kType gives the name of each element's type. The others keep only the values of one type.
  enum class Function : std::uint8_t {
    kNone,
    kType,
    kBooleans,
    kIntegers,
    kNumbers,
    kStrings,
    kDates,
  };

  std::vector<Step> steps{};  ///< The first is a key.
  Function function = Function::kNone;

  /// Throws kInvalidArgument, saying where the mistake is.
  [[nodiscard]] static JsonPath parse(std::string_view key);

  /// As the functions of these names for a Path. Only `visit_values` applies `function`.
  void visit_elements(dom::object metadata,
                      const std::function<void(dom::element, bool)>& take) const;
  void visit_values(dom::object metadata, const std::function<void(Value)>& take) const;

  friend auto operator<=>(const JsonPath&, const JsonPath&) = default;
};

}  // namespace nearfield::collection
