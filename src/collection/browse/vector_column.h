#pragma once

#include <cstdint>
#include <span>

#include "collection/fields/field_store.h"
#include "nearfield/hit_table.h"

namespace nearfield::collection {

/// What some rows have in a field, with a null for each that lacks it. A dense vector is a list of
/// fixed size, a multi-vector a list of those, and a sparse vector a struct of two lists. The type
/// is kNull for a field that has never had a vector, and so has no dimension, and for a text field.
[[nodiscard]] Column vector_column(const FieldStore& field, std::span<const std::uint32_t> rows,
                                   Cancellation& cancellation);

}  // namespace nearfield::collection
