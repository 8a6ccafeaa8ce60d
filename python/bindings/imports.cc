#include "imports.h"

namespace nearfield::python {
namespace {

Imports loaded;

nb::handle load(const char* module) { return nb::module_::import_(module).release(); }

nb::handle load(const char* module, const char* name) {
  return nb::getattr(load(module), name).release();
}

}  // namespace

const Imports& imports() noexcept { return loaded; }

void load_imports() {
  loaded = {.errors = load("nearfield._errors"),
            .arrays = load("nearfield._arrays"),
            .metadata = load("nearfield._metadata"),
            .make_record = load("nearfield._records", "make_record"),
            .make_hits = load("nearfield._records", "make_hits"),
            .describe = load("nearfield._errors", "describe"),
            .stream_handle = load("nearfield._dlpack", "stream_handle"),
            .current_stream = load("nearfield._dlpack", "current_stream"),
            .progress_callback = load("nearfield._progress", "progress_callback")};
}

}  // namespace nearfield::python
