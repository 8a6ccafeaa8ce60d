// The kinds of field: Dense, Sparse, Multi and Text.
#pragma once

#include <nanobind/nanobind.h>

#include "hints.h"
#include "nearfield/fields.h"

namespace nearfield::python {

namespace nb = nanobind;

namespace hint {
using Field = Argument<"Dense | Sparse | Multi | Text">;
using Fields = Argument<"collections.abc.Mapping[str, Dense | Sparse | Multi | Text]">;
}  // namespace hint

void bind_fields(nb::module_& module);

[[nodiscard]] Field to_field(nb::handle value, const char* name);
/// Takes a mapping from names to fields, or None.
[[nodiscard]] Fields to_fields(nb::handle value);
[[nodiscard]] hint::Result<"dict[str, Dense | Sparse | Multi | Text]"> fields_to_python(
    const Fields& fields);

}  // namespace nearfield::python
