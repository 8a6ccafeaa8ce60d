#include "imports.h"

namespace nearfield::python {
namespace {

Imports loaded_imports;

nb::handle import_forever(const char* module) { return nb::module_::import_(module).release(); }

nb::handle import_forever(const char* module, const char* name) {
  return nb::getattr(import_forever(module), name).release();
}

}  // namespace

const Imports& imports() noexcept { return loaded_imports; }

void load_imports() {
  loaded_imports = {
      .errors = import_forever("nearfield._errors"),
      .arrays = import_forever("nearfield._arrays"),
      .metadata = import_forever("nearfield._metadata"),
      .values = import_forever("nearfield._values"),
      .make_record = import_forever("nearfield._records", "make_record"),
      .hit = import_forever("nearfield._records", "Hit"),
      .hits = import_forever("nearfield._records", "Hits"),
      .query = import_forever("nearfield._query", "Query"),
      .fusion = import_forever("nearfield._query", "Fusion"),
      .decode_metadata = import_forever("nearfield._records", "decode_metadata"),
      .describe = import_forever("nearfield._errors", "describe"),
      .stream_handle = import_forever("nearfield._dlpack", "stream_handle"),
      .current_stream = import_forever("nearfield._dlpack", "current_stream"),
      .progress_callback = import_forever("nearfield._progress", "progress_callback")};
}

}  // namespace nearfield::python
