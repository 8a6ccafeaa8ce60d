// What the options of a collection that is being opened ask of its fields and its model.
#pragma once

#include <string_view>

#include "collection/state/state.h"
#include "nearfield/collection.h"

namespace nearfield::collection {

/// A new collection. Throws kInvalidArgument for a bad option.
[[nodiscard]] State state_for(const CollectionOptions& options, Hardware hardware);

/// Adds what the options ask for and the fields lack. Throws kInvalidArgument, calling the
/// collection `holder`, for an option that contradicts them.
void apply_options(const CollectionOptions& options, FieldSet& fields, const RecordStore& records,
                   const Task& task, std::string_view holder);

/// Returns whether `apply_options` would change fields that have no rows, and throws as it would.
/// Also refuses to add a field for a collection that is read-only.
[[nodiscard]] bool check_options(const CollectionOptions& options, const FieldSet& fields,
                                 std::string_view holder);

}  // namespace nearfield::collection
