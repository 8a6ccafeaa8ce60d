#include "call.h"

#include <nanobind/stl/string_view.h>

#include <cstdint>
#include <span>
#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "device_array.h"
#include "dlpack.h"
#include "gil.h"
#include "imports.h"
#include "index/arrays/streams.h"
#include "ndarray.h"

namespace nearfield::python {
namespace {

[[noreturn]] void refuse_shape(const char* name, const Tensor& tensor, const char* expected) {
  refuse(name, " has shape ", to_text(tensor.shape), ", but it must be ", expected);
}

MatrixView require_matrix(const Tensor& tensor, const char* name) {
  if (tensor.shape.size() != 2) {
    refuse_shape(name, tensor, "2-D: (rows, dim)");
  }
  return *tensor.matrix();
}

void require_integers(Tensor& tensor, const char* name) {
  using enum DType;
  const DType dtype = tensor.dtype;
  if (dtype == kF16 || dtype == kBF16 || dtype == kF32 || dtype == kF64 || dtype == kBool) {
    if (tensor.size() > 0) {
      refuse(name, " has dtype ", name_of(dtype), ", but row numbers must be integers");
    }
    tensor.dtype = kI64;  // Allowed because np.array([]) is float64 by default.
    tensor.strides = contiguous_strides(tensor.shape, kI64);
  }
}

std::span<const std::int64_t> span_of(const Tensor& tensor) {
  return {static_cast<const std::int64_t*>(tensor.data), tensor.size()};
}

RowFilter filter_of(Tensor tensor, const char* name) {
  if (tensor.dtype == DType::kBool) {
    if (tensor.shape.size() != 1) {
      refuse_shape(name, tensor, "1-D, as it is a boolean mask");
    }
    return RowFilter::mask(*tensor.matrix());
  }
  require_integers(tensor, name);
  if (tensor.shape.size() > 2) {
    refuse_shape(name, tensor, "1-D for all queries, or (queries, n)");
  }
  return tensor.shape.size() == 2 ? RowFilter::per_query(*tensor.matrix())
                                  : RowFilter::rows(*tensor.matrix());
}

}  // namespace

Call::Call(nb::handle stream, DefaultStream fallback)
    : stream_(to_stream(stream)), fallback_(fallback) {}

Call::~Call() {
  for (const Producer& producer : producers_) {
    const ReleasedGil released;
    try {
      index::order_streams(producer.location, device_stream(), producer.stream);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the next use of the GPU reports its fault.
    }
  }
  release_dropped();
}

void Call::note_producer(nb::handle value, nb::handle capsule, const char* name) {
  const Location location = dlpack::view_capsule(capsule, name).location;
  if (stream_ || fallback_.is_chosen_by_user || location.is_host()) {
    return;
  }
  if (const nb::object handle = imports().current_stream(value); !handle.is_none()) {
    if (const Stream stream = dlpack::stream_of(nb::cast<std::uintptr_t>(handle));
        stream != device_stream()) {
      producers_.push_back({location, stream});
    }
  }
}

/// The fast path: plain NumPy arrays and nearfield's own, with no Python code run.
std::optional<Tensor> Call::view_directly(nb::handle value) {
  if (is_plain_ndarray(value)) {
    return view_numpy(value);
  }
  if (!nb::isinstance<DeviceArray>(value)) {
    return std::nullopt;
  }
  const auto& array = nb::cast<const DeviceArray&>(value);
  array.order_before(device_stream());
  return array.tensor();
}

/// Converts with a function of nearfield._arrays, unless DLPack's C API can export the array.
template <class... Arguments>
nb::object Call::convert(const char* function, nb::handle value, const char* name,
                         Arguments... arguments) {
  if (nb::object capsule = dlpack::capsule_by_exchange(value, device_stream())) {
    return capsule;
  }
  try {
    nb::object converted = imports().arrays.attr(function)(
        value, name, dlpack::number_of(device_stream()), arguments...);
    if (PyCapsule_CheckExact(converted.ptr())) {
      note_producer(value, converted, name);
    }
    return converted;
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_MemoryError)) {
      fail(ErrorCode::kOutOfMemory, "there is not enough host memory to convert ", name);
    }
    throw;
  }
}

/// Views what `convert` returned: a DLPack capsule, or a NumPy array that C++ can read.
Tensor Call::view_converted(nb::object converted, const char* name) {
  const nb::handle source = held_.emplace_back(std::move(converted));
  if (!PyCapsule_CheckExact(source.ptr())) {
    Tensor tensor = view_numpy(source).value();
    if (source.type().is(imports().arrays.attr("Bfloat16Bits"))) {
      tensor.dtype = DType::kBF16;
    }
    return tensor;
  }
  Tensor tensor = dlpack::view_capsule(source, name);
  if (!tensor.location.is_host()) {
    tensor.owner = keep_alive(source);
  }
  return tensor;
}

Tensor Call::numbers(nb::handle value, const char* name, std::size_t dim, std::size_t first_row) {
  if (auto tensor = view_directly(value)) {
    return *std::move(tensor);
  }
  return view_converted(convert("vectors", value, name, dim, first_row), name);
}

Tensor Call::in_place(nb::handle value, const char* name) {
  auto tensor = view_directly(value);
  if (!tensor) {
    tensor = view_converted(convert("in_place", value, name), name);
    value = held_.back();
  }
  if (!tensor->owner) {
    tensor->owner = keep_alive(value);
  }
  return *std::move(tensor);
}

MatrixView Call::vectors(nb::handle value, std::size_t dim, std::size_t first_row) {
  return require_matrix(numbers(value, "vectors", dim, first_row), "vectors");
}

Input Call::queries(nb::handle value, std::size_t dim, const char* name) {
  Tensor tensor = numbers(value, name, dim, 0);
  if (tensor.shape.empty() || tensor.shape.size() > 2) {
    refuse_shape(name, tensor, "1-D or 2-D");
  }
  Input input{.view = *tensor.matrix(), .shape = std::move(tensor.shape)};
  input.shape.pop_back();
  return input;
}

Input Call::row_numbers(nb::handle value) {
  auto tensor = view_directly(value);
  if (!tensor || !tensor->matrix()) {
    tensor = view_converted(convert("row_numbers", value, "rows"), "rows");
  }
  require_integers(*tensor, "rows");
  auto view = tensor->matrix();
  if (!view) {
    refuse_shape("rows", *tensor, "contiguous, as it has more than two axes");
  }
  return {.view = *std::move(view), .shape = std::move(tensor->shape)};
}

RowFilter Call::filter(nb::handle value, const char* name) {
  if (value.is_none()) {
    return {};
  }
  if (nb::isinstance<Owned<RowSet>>(value)) {
    return *nb::cast<const Owned<RowSet>&>(value);
  }
  if (auto tensor = view_directly(value)) {
    return filter_of(*std::move(tensor), name);
  }
  const nb::object converted = convert("row_filter", value, name);
  if (nb::isinstance<nb::tuple>(converted)) {
    return RowFilter::ragged(span_of(view_converted(converted[0], name)),
                             span_of(view_converted(converted[1], name)));
  }
  return filter_of(view_converted(converted, name), name);
}

MatrixView Call::adopted(nb::handle value) {
  constexpr const char* kName = "an adopted array";
  return require_matrix(in_place(value, kName), kName);
}

std::optional<Array<float>> Call::out(nb::handle value, const Shape& shape) {
  if (value.is_none()) {
    return std::nullopt;
  }
  const Tensor tensor = in_place(value, "out");
  if (tensor.dtype != DType::kF32 || tensor.shape != shape) {
    refuse("out is ", name_of(tensor.dtype), " of shape ", to_text(tensor.shape),
           ", but it must be float32 of shape ", to_text(shape));
  }
  const bool aligned = reinterpret_cast<std::uintptr_t>(tensor.data) % alignof(float) == 0;
  if (tensor.read_only || !aligned || !tensor.is_contiguous()) {
    refuse("out must be writable, aligned and contiguous");
  }
  const MatrixView view = *tensor.matrix();
  if (nb::isinstance<DeviceArray>(value)) {
    // The library must see its own array, so that consumers of `value` wait for this call.
    const auto& own = std::get<Array<float>>(nb::cast<const DeviceArray&>(value).memory());
    if (own.rows() == view.rows && own.cols() == view.cols) {
      return own;
    }
  }
  return Array<float>::borrow(static_cast<float*>(tensor.data), view.rows, view.cols,
                              tensor.location, tensor.owner);
}

Progress Call::progress(nb::handle value) {
  if (value.is_none() || value.is(Py_False)) {
    return {};
  }
  // A handle, unlike an object, may be copied without the GIL.
  const nb::handle callback = held_.emplace_back(imports().progress_callback(value));
  return [callback](std::string_view stage, std::uint64_t done, std::uint64_t total) {
    const HeldGil held;
    callback(stage, done, total);
  };
}

}  // namespace nearfield::python
