#include "module.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <cstdlib>
#include <exception>
#include <new>

#include "hit_type.h"
#include "imports.h"
#include "logging.h"
#include "ndarray.h"
#include "nearfield/error.h"

namespace nearfield::python {
namespace {

const char* class_name(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return "InvalidArgument";
    case ErrorCode::kOutOfMemory:
      return "OutOfMemory";
    case ErrorCode::kTimeout:
      return "Timeout";
    case ErrorCode::kStorageError:
      return "StorageError";
    case ErrorCode::kBusy:
      return "Busy";
    case ErrorCode::kDeviceError:
      return "DeviceError";
  }
  return "Error";
}

void set_python_error(const Error& error) {
  const nb::object type = imports().errors.attr(class_name(error.code()));
  // A message may quote an environment variable, which need not be UTF-8.
  const nb::object exception = type(nb::bytes(error.what()).attr("decode")("utf-8", "replace"));
  exception.attr("row") = error.row();
  PyErr_SetObject(type.ptr(), exception.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  } catch (const std::bad_alloc&) {
    set_python_error(Error(ErrorCode::kOutOfMemory, "the host is out of memory"));
  }
}

void bind_engine(nb::module_& module) {
  bind_device_array(module);
  bind_structs(module);
  bind_results(module);
  bind_functions(module);
  bind_printed_vectors(module);
  bind_runtime(module);
  CorpusClass corpus = bind_corpus(module);
  bind_search(module, corpus);
  bind_row_set(module, corpus);
  bind_prepared(module, corpus);
  bind_clustering(module, corpus);
  bind_collection(module);
}

void initialize(nb::module_& module) {
  import_numpy();
  bind_hit_fields(module);
  load_imports();
  finish_hit_class();
  watch_for_exit();
  queue_log_lines();
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // Whatever a daemon thread holds at exit would be reported.

  bind_as("nearfield", module, bind_engine);
#if defined(NEARFIELD_HAS_SEMANTICS)
  bind_semantics(module);
#endif
#if defined(NEARFIELD_HAS_SERVER)
  bind_server(module);
  bind_catalog(module);
#endif
  module.attr("__version__") = version();
}

}  // namespace

void bind_as(const char* package, nb::module_& module, void (*bind)(nb::module_&)) {
  // nanobind's stubgen sets this variable. It skips classes that name another module, and would
  // list the overloads that explain bad calls.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nearfield never sets the environment.
  if (std::getenv("NB_STUBGEN") != nullptr) {
    bind(module);
    return;
  }
  // A class takes its __module__ from the module's name at the time when it is bound.
  const nb::object name = module.attr("__name__");
  module.attr("__name__") = package;
  bind(module);
  explain_bad_calls(module);
  module.attr("__name__") = name;
}

}  // namespace nearfield::python

NB_MODULE(_core, module) { nearfield::python::initialize(module); }
