// Checks the values that a write gives a field, and words the errors about them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "nearfield/fields.h"

namespace nearfield::collection {

[[nodiscard]] std::size_t count_of(const Values& values);
[[nodiscard]] Values slice_of(const Values& values, std::size_t first, std::size_t count);

/// The place in its write of the record that gets value number `index`.
[[nodiscard]] inline std::size_t place_of(const FieldValues& given, std::size_t index) {
  return given.records ? (*given.records)[index] : index;
}

/// Checks that the values are of the field's kind, and fit a write of so many records. Leaves the
/// numbers in them to the field.
void check_values(const FieldValues& given, const Field& field, std::size_t records);

/// The message of an error about one row or query, without the "row 7 " that it starts with.
[[nodiscard]] std::string cause_of(const Error& error);

/// Returns `work()`, and adds the field's name, if it has one, to the message of a refusal.
template <class Work>
decltype(auto) in_field(std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (name.empty() || error.code() != ErrorCode::kInvalidArgument) {
      throw;
    }
    throw Error(error.code(), concat(error.what(), " (in the field \"", name, "\")"), error.row());
  }
}

}  // namespace nearfield::collection
