// Converts ids, metadata and filters to the strings and JSON text that the library takes.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>
#include <string>

#include "nearfield/records.h"

namespace nearfield::python {

namespace nb = nanobind;

[[nodiscard]] bool is_mapping(nb::handle value);

/// Returns the id that a string, an integer, a UUID or the like stands for, or else nothing.
[[nodiscard]] std::optional<std::string> to_id(nb::handle value);

/// Takes any iterable or column of ids, or one id alone.
[[nodiscard]] Strings to_ids(nb::handle value, const char* name);

/// As to_ids, but refuses a set: these ids are matched to vectors or metadata by position.
[[nodiscard]] Strings to_ordered_ids(nb::handle value);

/// Takes None, a table of `count` rows, or a mapping or None for each of `count` records. One
/// mapping alone counts as a list of one.
[[nodiscard]] Strings to_metadata(nb::handle value, std::size_t count);

/// Takes any iterable or column of strings. One string alone counts as a list of one.
[[nodiscard]] Strings to_texts(nb::handle value, const char* name);

/// Takes None, or what `to_texts` does.
[[nodiscard]] std::optional<Strings> to_keys(nb::handle keys);

/// Takes a mapping. None gives {}.
[[nodiscard]] std::string to_filter(nb::handle value, const char* name);

/// As to_filter, for each of `values`.
[[nodiscard]] Strings to_filters(const nb::tuple& values, const char* name);

}  // namespace nearfield::python
