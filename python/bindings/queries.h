// A collection's reading calls.
#pragma once

#include <nanobind/nanobind.h>

#include "embedding.h"
#include "nearfield/collection.h"

namespace nearfield::python {

using CollectionClass = nb::class_<OwnedCollection>;

/// Adds the methods that read records, and the classes that they return.
void bind_queries(nb::module_& module, CollectionClass& collection);
/// Adds `search` and `snapshot`, and the class Snapshot.
void bind_record_search(nb::module_& module, CollectionClass& collection);

}  // namespace nearfield::python
