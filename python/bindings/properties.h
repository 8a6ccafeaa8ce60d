// A collection's properties, as Python values.
#pragma once

#include "hints.h"
#include "queries.h"

namespace nearfield::python {

namespace hint {
using Properties = Argument<"collections.abc.Mapping[str, object]">;
}  // namespace hint

/// Takes a mapping from names to values, or None.
[[nodiscard]] Properties to_properties(nb::handle value);

/// Adds the methods `properties` and `set_property`.
void bind_properties(CollectionClass& collection);

}  // namespace nearfield::python
