// What a test looks at in each record, and so what a column holds.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "collection/filter/geo.h"
#include "collection/filter/path.h"
#include "collection/text/token_rules.h"

namespace nearfield::collection {

struct Subject {
  enum class Kind : std::uint8_t {
    kValues,    ///< The values at the path.
    kSizes,     ///< The length of each list there.
    kWords,     ///< For each string there, its `spaced_words`.
    kPoints,    ///< For each place there, a number that is its latitude. See `point_in`.
    kTokens,    ///< One value for all the strings there: their `spaced_tokens`, a line each.
    kId,        ///< The record's id. The path is empty.
    kIdNumber,  ///< The id as an integer, if it is one.
  };

  Path path{};
  Kind kind = Kind::kValues;
  TokenRules token_rules{};  ///< For kTokens.

  [[nodiscard]] bool is_of_id() const noexcept {
    return kind == Kind::kId || kind == Kind::kIdNumber;
  }

  friend auto operator<=>(const Subject&, const Subject&) = default;
};

/// Calls `take` for each value of a subject that is not of the id. A value's text lasts for that
/// call.
void visit_subject(dom::object metadata, const Subject& subject,
                   const std::function<void(Value)>& take);

/// The words of a text, with their case folded, and with a space before and after each.
[[nodiscard]] std::string spaced_words(std::string_view text);

/// The place that a value of kPoints stands for.
[[nodiscard]] Point point_in(const Value& value) noexcept;

}  // namespace nearfield::collection
