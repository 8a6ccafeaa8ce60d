// Converts the table that a collection's search gives to what Python returns.
#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "hit_pages.h"
#include "nearfield/hit_table.h"

namespace nearfield::python {

namespace nb = nanobind;

/// A Hits for each query. `pages` are the table's.
[[nodiscard]] nb::list to_hits(const HitTable& table, std::span<const HitPage::Reference> pages);

/// A pyarrow.Table that shares the table's memory.
[[nodiscard]] nb::object to_arrow(const HitTable& table);
[[nodiscard]] nb::object to_arrow(std::span<const Column> columns);

/// A NumPy array with a copy of the vector, or None if it is empty.
[[nodiscard]] nb::object vector_to_python(std::span<const float> vector);

}  // namespace nearfield::python
