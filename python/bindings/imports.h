#pragma once

#include <nanobind/nanobind.h>

namespace nearfield::python {

namespace nb = nanobind;

/// The Python objects that the bindings use. They are looked up at import and never released.
struct Imports {
  nb::handle errors;    ///< nearfield._errors
  nb::handle arrays;    ///< nearfield._arrays: the conversions that are too rare to need C++.
  nb::handle metadata;  ///< nearfield._metadata: such conversions for ids and metadata.
  nb::handle values;    ///< nearfield._values: those for the values of fields.
  nb::handle make_record;
  nb::handle hit;
  nb::handle hits;
  nb::handle query;
  nb::handle fusion;
  nb::handle decode_metadata;
  nb::handle describe;
  nb::handle stream_handle;
  nb::handle current_stream;
  nb::handle progress_callback;
};

[[nodiscard]] const Imports& imports() noexcept;

/// Called once, at import.
void load_imports();

}  // namespace nearfield::python
