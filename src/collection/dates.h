// Recognises the strings that filters compare as moments in time.
#pragma once

#include <optional>

#include "collection/value.h"

namespace nearfield::collection {

/// Returns the moment that a string names, as a value of kind kMoment that points into its text.
/// Returns nothing for any other value, and for a day or a time that does not exist.
///
///     date = YYYY-MM-DD [("T" | " ") hh:mm [:ss [("." | ",") digits]] [zone]]
///     zone = "Z" | ("+" | "-") hh [mm | :mm [:ss]]
///
/// A day is its midnight, and a time without a zone is in UTC.
[[nodiscard]] std::optional<Value> moment_of(const Value& value) noexcept;

}  // namespace nearfield::collection
