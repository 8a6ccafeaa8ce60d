#pragma once

#include <nanobind/nanobind.h>

#include "hints.h"
#include "nearfield/search.h"
#include "tensor.h"

namespace nearfield::python {

/// Reads an `out` argument that must be an earlier Neighbors, or None, which gives null.
[[nodiscard]] const Neighbors* out_neighbors(nb::handle out);

/// Wraps results for Python, with `queries` as their leading axes. Returns `out` itself, if given.
[[nodiscard]] hint::Neighbors to_python(Neighbors neighbors, Shape queries,
                                        nb::handle out = nb::none());

}  // namespace nearfield::python
