// Converts scalar arguments. They arrive as plain objects, so that a wrong type raises an
// InvalidArgument that names the argument, instead of nanobind's list of signatures.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "hints.h"
#include "nearfield/index.h"
#include "nearfield/quantized.h"
#include "nearfield/types.h"

namespace nearfield::python {

namespace nb = nanobind;

/// Declares a parameter that lets any object through to its conversion, even None.
[[nodiscard]] inline auto parameter(const char* name) { return nb::arg(name).none(); }

/// Declares a parameter whose default is None.
[[nodiscard]] inline auto option(const char* name) { return parameter(name) = nb::none(); }

/// Throws kInvalidArgument: "<name> is <value>, but it must be <expected>".
[[noreturn]] void refuse_argument(const char* name, nb::handle value, std::string_view expected);

[[nodiscard]] std::size_t to_count(nb::handle value, const char* name, std::size_t least = 1);
[[nodiscard]] double to_number(nb::handle value, const char* name);
[[nodiscard]] bool to_flag(nb::handle value, const char* name);
[[nodiscard]] std::string to_text(nb::handle value, const char* name);

template <class Enum>
[[nodiscard]] Enum to_enum(nb::handle value, const char* name) {
  return from_string<Enum>(to_text(value, name));
}

[[nodiscard]] std::filesystem::path to_path(nb::handle value);

/// Takes a device's name, or a list or tuple of names, which it joins with commas.
[[nodiscard]] std::string to_device(nb::handle value);

/// The `storage` argument is a name or a Quantized. These give the two options that it sets.
[[nodiscard]] Storage to_storage(nb::handle value);
[[nodiscard]] std::optional<Quantized> to_quantized(nb::handle value);

/// Takes an index's name, or an Hnsw.
[[nodiscard]] IndexChoice to_index(nb::handle value);

/// These take None for "not given".
[[nodiscard]] std::optional<float> to_threshold(nb::handle value);
[[nodiscard]] std::optional<std::size_t> to_ef(nb::handle value);
[[nodiscard]] std::optional<double> to_recall(nb::handle value);
[[nodiscard]] std::optional<Method> to_method(nb::handle value);
[[nodiscard]] Output to_output(nb::handle value);
[[nodiscard]] Timeout to_timeout(nb::handle value);
[[nodiscard]] std::optional<Stream> to_stream(nb::handle value);

/// Converts an argument that may be None.
template <class Convert>
auto unless_none(nb::handle value, const char* name, const Convert& convert) {
  return value.is_none() ? std::nullopt : std::optional(convert(value, name));
}

}  // namespace nearfield::python
