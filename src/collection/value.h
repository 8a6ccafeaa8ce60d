#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace nearfield::collection {

/// A JSON value as filters compare it. All are in one order, kind by kind.
struct Value {
  enum class Kind : std::uint8_t {
    kAbsent,  ///< The record has no such key.
    kNull,
    kBool,
    kNumber,
    /// What a date names: `nearest` is whole seconds since 1970 in UTC, and `text` the digits of
    /// the fraction without trailing zeros. So a fraction of any length compares exactly.
    kMoment,
    kString,
    kContainer,  ///< A list or an object. It exists, and meets no comparison.
  };

  Kind kind = Kind::kAbsent;
  /// A number is the nearest double and what is left over, so 64-bit integers stay exact.
  double nearest = 0;
  std::int16_t rest = 0;
  /// The order of UTF-8's bytes is that of the code points.
  std::string_view text{};

  template <class Integer>
  [[nodiscard]] static Value of_integer(Integer integer) noexcept {
    constexpr Integer kLowBits = 0x7FF;  // Without these, it fits a double.
    const auto nearest = static_cast<double>(integer);
    const double rest = static_cast<double>(integer & ~kLowBits) - nearest +
                        static_cast<double>(integer & kLowBits);
    return {Kind::kNumber, nearest, static_cast<std::int16_t>(rest)};
  }

  friend auto operator<=>(const Value&, const Value&) = default;
};

}  // namespace nearfield::collection
