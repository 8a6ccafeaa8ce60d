// What the options of an opening say about a collection's settings.
#pragma once

#include "nearfield/collection.h"
#include "store/tables.h"

namespace nearfield::collection {

/// Those of a new collection. Throws kInvalidArgument for one that is out of range.
[[nodiscard]] store::Settings settings_for(const CollectionOptions& options);

/// Throws kInvalidArgument, naming both values, for an option that contradicts the file.
void check_agreement(const CollectionOptions& options, const store::Tables& tables);

}  // namespace nearfield::collection
