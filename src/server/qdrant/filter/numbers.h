// Numbers as Qdrant ranges and orders them. A date counts as its microseconds since 1970.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "collection/filter/value.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// Throws kInvalidArgument, naming the place, unless the value is a number or a date.
[[nodiscard]] collection::Value read_number_or_date(const Json& given);

/// A number as it is, and a date as its whole microseconds.
[[nodiscard]] collection::Value as_number(const collection::Value& value);

/// Whether an index of integers has a number, which may be a float.
[[nodiscard]] inline bool is_int64(const collection::Value& number) noexcept {
  return std::trunc(number.number) == number.number &&
         (std::abs(number.number) < 0x1p63 || !number.is_float);
}

/// The date, as JSON, of so many microseconds plus `shift`. It stays within the years 0 to 9999.
[[nodiscard]] std::string date_of(const collection::Value& number, std::int64_t shift = 0);

}  // namespace nearfield::server::qdrant
