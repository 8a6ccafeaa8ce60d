// Turns JSON values into a column, of the type that holds them all unchanged.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/cancellation.h"
#include "collection/records/json.h"
#include "nearfield/hit_table.h"

namespace nearfield::collection {

/// A value that is not null, or else nothing.
using Cell = std::optional<dom::element>;

[[nodiscard]] inline Cell cell_of(dom::element element) {
  return element.is_null() ? Cell() : Cell(element);
}

/// Integers share a column with floats only if a double holds each of them exactly. Values that
/// have no type in common, and objects whose keys differ, become JSON.
[[nodiscard]] Column typed_column(std::string name, std::span<const Cell> cells,
                                  Cancellation& cancellation);

}  // namespace nearfield::collection
