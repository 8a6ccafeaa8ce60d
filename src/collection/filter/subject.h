// What a test looks at in each record, and so what a column holds.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "collection/filter/geo.h"
#include "collection/filter/path.h"

namespace nearfield::collection {

struct Subject {
  enum class Kind : std::uint8_t {
    kValues,  ///< The values at the path.
    kSizes,   ///< The length of each list there.
    kWords,   ///< For each string there, its `spaced_words`.
    kPoints,  ///< For each place there, a number that is its latitude. See `point_in`.
    kId,      ///< The record's id. The path is empty.
  };

  Path path{};
  Kind kind = Kind::kValues;

  friend auto operator<=>(const Subject&, const Subject&) = default;
};

/// Calls `take` for each value of a subject other than the id. A value's text lasts for that call.
void visit_subject(dom::object metadata, const Subject& subject,
                   const std::function<void(Value)>& take);

/// The words of a text, with their case folded, and with a space before and after each.
[[nodiscard]] std::string spaced_words(std::string_view text);

/// The place that a value of kPoints stands for.
[[nodiscard]] Point point_in(const Value& value) noexcept;

}  // namespace nearfield::collection
