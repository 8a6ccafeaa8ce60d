// Looks for damage in all of a file, also where opening it would not look or would make do.
#pragma once

#include <cstddef>

#include "store/tables.h"

namespace nearfield::collection {

/// Returns the count of records, or throws kStorageError. Ends the reading.
[[nodiscard]] std::size_t verify(const store::Tables& tables, const Progress& progress,
                                 Cancellation& cancellation);

}  // namespace nearfield::collection
