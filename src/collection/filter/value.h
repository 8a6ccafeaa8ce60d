#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "collection/records/json.h"

namespace nearfield::collection {

/// A JSON value as filters compare it. Values are totally ordered: by kind, and then within a kind.
struct Value {
  enum class Kind : std::uint8_t {
    kAbsent,  ///< The record has no such key.
    kNull,
    kBool,
    kNumber,
    /// The instant that a date names. `number` is whole seconds since 1970 in UTC, and `text` the
    /// digits of the fraction without trailing zeros, so a fraction of any length compares exactly.
    kMoment,
    kString,
    kContainer,  ///< A list or an object. It exists, and meets no comparison.
  };

  Kind kind = Kind::kAbsent;
  /// A number is the nearest double and what is left over, so 64-bit integers stay exact.
  double number = 0;
  std::int16_t remainder = 0;
  bool is_float = false;       ///< How a number was written. Comparisons ignore it.
  bool is_plain_text = false;  ///< Whether a string is never a date. Comparisons ignore it too.
  /// Compared by bytes, which for UTF-8 is the order of the code points.
  std::string_view text{};

  friend std::partial_ordering operator<=>(const Value& a, const Value& b) noexcept {
    return std::tie(a.kind, a.number, a.remainder, a.text) <=>
           std::tie(b.kind, b.number, b.remainder, b.text);
  }
  friend bool operator==(const Value& a, const Value& b) noexcept {
    return std::tie(a.kind, a.number, a.remainder, a.text) ==
           std::tie(b.kind, b.number, b.remainder, b.text);
  }
};

[[nodiscard]] inline Value string_value(std::string_view text) noexcept {
  return {.kind = Value::Kind::kString, .text = text};
}

/// A string's text stays in the parser's memory.
[[nodiscard]] Value value_of(dom::element element);

/// The integer of which `text` is the shortest decimal form, if it has one in 64 bits.
[[nodiscard]] std::optional<Value> integer_in(std::string_view text);

/// The remainder of an integer after a division, with the integer's sign. `divisor` is not 0.
[[nodiscard]] std::int64_t remainder_of(const Value& integer, std::int64_t divisor) noexcept;

/// Writes null, a boolean, a number or a string as JSON.
[[nodiscard]] std::string json_of(const Value& value);

/// Returns the moment that a string names, as a value of kind kMoment that points into its text.
/// Returns nothing for any other value, and for a day or a time that does not exist.
///
///     date = YYYY-MM-DD [("T" | " ") hh:mm [:ss [("." | ",") digits]] [zone]]
///     zone = "Z" | [" "] ("+" | "-") hh [mm | :mm [:ss]]
///
/// A day is its midnight, and a time without a zone is in UTC.
[[nodiscard]] std::optional<Value> moment_of(const Value& value) noexcept;

/// A value as facets, groups and orders compare it: a date becomes its moment, so that all its
/// spellings are equal and it sorts before other text.
[[nodiscard]] inline Value comparable(const Value& value) noexcept {
  return moment_of(value).value_or(value);
}

}  // namespace nearfield::collection
