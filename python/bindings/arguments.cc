#include "arguments.h"

#include <chrono>
#include <cstdint>

#include "base/errors.h"
#include "dlpack.h"
#include "imports.h"
#include "ndarray.h"

namespace nearfield::python {

void refuse_argument(const char* name, nb::handle value, std::string_view expected) {
  refuse(name, " is ", nb::str(imports().describe(value)).c_str(), ", but it must be ", expected);
}

std::size_t to_count(nb::handle value, const char* name, std::size_t least) {
  // A huge number is clamped, so that the library's own error can name the limit.
  const Py_ssize_t count =
      PyBool_Check(value.ptr()) ? -1 : PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (count < static_cast<Py_ssize_t>(least)) {
    PyErr_Clear();
    refuse_argument(name, value, concat("an integer, at least ", least));
  }
  return static_cast<std::size_t>(count);
}

double to_number(nb::handle value, const char* name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr || PyBool_Check(value.ptr())) {
    PyErr_Clear();
    refuse_argument(name, value, "a number");
  }
  return number;
}

bool to_flag(nb::handle value, const char* name) {
  if (!PyBool_Check(value.ptr()) && !is_numpy_bool(value)) {
    refuse_argument(name, value, "True or False");
  }
  return PyObject_IsTrue(value.ptr()) == 1;
}

std::string to_text(nb::handle value, const char* name) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) {
    PyErr_Clear();
    refuse_argument(name, value, "a string");
  }
  return {text, static_cast<std::size_t>(size)};
}

std::string to_device(nb::handle value) {
  if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value)) {
    return to_text(value, "device");
  }
  const nb::tuple elements(value);
  if (elements.empty()) {
    refuse_argument("device", value, "a name, or a list of at least one name");
  }
  std::string names;
  for (const nb::handle element : elements) {
    names += to_text(element, "an element of device") + ",";
  }
  names.pop_back();
  return names;
}

std::filesystem::path to_path(nb::handle value) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(value.ptr(), static_cast<void*>(&encoded)) == 0) {
    PyErr_Clear();
    refuse_argument("path", value, "a path");
  }
  return nb::steal<nb::bytes>(encoded).c_str();
}

Storage to_storage(nb::handle value) {
  if (const std::optional<Quantized> quantized = to_quantized(value)) {
    return quantized->kind;
  }
  if (!nb::isinstance<nb::str>(value)) {
    refuse_argument("storage", value, "a string or a Quantized");
  }
  return to_enum<Storage>(value, "storage");
}

std::optional<Quantized> to_quantized(nb::handle value) {
  return nb::isinstance<Quantized>(value) ? std::optional(nb::cast<Quantized>(value))
                                          : std::nullopt;
}

IndexChoice to_index(nb::handle value) {
  if (nb::isinstance<Hnsw>(value)) {
    return nb::cast<Hnsw>(value);
  }
  if (!nb::isinstance<nb::str>(value)) {
    refuse_argument("index", value, "a string or an Hnsw");
  }
  return to_enum<Index>(value, "index");
}

std::optional<float> to_threshold(nb::handle value) {
  return value.is_none() ? std::nullopt
                         : std::optional(static_cast<float>(to_number(value, "threshold")));
}

std::optional<std::size_t> to_ef(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(to_count(value, "ef"));
}

std::optional<double> to_recall(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(to_number(value, "recall"));
}

std::optional<Method> to_method(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(to_enum<Method>(value, "method"));
}

Output to_output(nb::handle value) {
  return value.is_none() ? Output::kAuto : to_enum<Output>(value, "output");
}

Timeout to_timeout(nb::handle value) {
  if (value.is_none()) {
    return std::nullopt;
  }
  return std::chrono::duration<double>(to_number(value, "timeout"));
}

std::optional<Stream> to_stream(nb::handle value) {
  if (value.is_none()) {
    return std::nullopt;
  }
  return dlpack::stream_of(nb::cast<std::uintptr_t>(imports().stream_handle(value)));
}

}  // namespace nearfield::python
