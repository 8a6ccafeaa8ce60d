#pragma once

#include "nearfield/collection.h"
#include "store/schema.h"

namespace nearfield::collection {

/// Throws kInvalidArgument, naming both values, for an option that contradicts the file.
void check_agreement(const CollectionOptions& options, const store::Changes& changes);

}  // namespace nearfield::collection
