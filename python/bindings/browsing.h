#pragma once

#include "queries.h"

namespace nearfield::python {

/// Adds the methods that read many records without a query: `records`, `facets` and `to_arrow`.
void bind_browsing(CollectionClass& collection);

}  // namespace nearfield::python
