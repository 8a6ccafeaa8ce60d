// A collection's searches, and the results of its reading calls.
#pragma once

#include <nanobind/nanobind.h>

#include "gil.h"
#include "nearfield/collection.h"

namespace nearfield::python {

/// Python's Collection.
using OwnedCollection = Owned<Collection>;
using CollectionClass = nb::class_<OwnedCollection>;

/// Adds the methods that read records, and the classes that they return.
void bind_queries(nb::module_& module, CollectionClass& collection);

/// The width that a collection's vectors must have, or 0 while it has none. Releases the GIL.
[[nodiscard]] std::size_t expected_dim(const OwnedCollection& collection);

}  // namespace nearfield::python
