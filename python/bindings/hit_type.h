// The fields of Python's Hit, which is a dataclass that derives from the type here.
//
// A batch may have a million hits, of which a program often reads only the ids and scores. So a hit
// is one allocation, which holds its own id and metadata as text, and makes each Python object when
// that is read. It shares nothing with its batch or its collection. The garbage collector does not
// track a hit until it refers to some object, and so can be part of a cycle.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace nearfield::python {

namespace nb = nanobind;

/// Adds the type `_HitFields`. Called once, at import, before nearfield._records is loaded.
void bind_hit_fields(nb::module_& module);

/// Makes a Hit without a vector. `metadata` is a JSON object.
[[nodiscard]] nb::object make_hit(std::string_view id, float score, std::string_view metadata);

}  // namespace nearfield::python
