#include "ndarray.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

namespace nearfield::python {
namespace {

struct NumpyType {
  int number;
  DType dtype;
};

constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {NPY_FLOAT32, DType::kF32},
    {NPY_FLOAT16, DType::kF16},
    {NPY_FLOAT64, DType::kF64},
    {NPY_INT64, DType::kI64},
    {NPY_INT32, DType::kI32},
    {NPY_INT16, DType::kI16},
    {NPY_INT8, DType::kI8},
    {NPY_UINT64, DType::kU64},
    {NPY_UINT32, DType::kU32},
    {NPY_UINT16, DType::kU16},
    {NPY_UINT8, DType::kU8},
    {NPY_BOOL, DType::kBool},
    // NumPy treats `long long` as distinct from `long`, although both have 64 bits.
    {NPY_LONGLONG, DType::kI64},
    {NPY_ULONGLONG, DType::kU64},
});

int number_of(DType dtype) noexcept {
  return std::ranges::find(kNumpyTypes, dtype, &NumpyType::dtype)->number;
}

PyArrayObject* as_array(nb::handle ndarray) noexcept {
  return reinterpret_cast<PyArrayObject*>(ndarray.ptr());
}

}  // namespace

void import_numpy() {
  if (_import_array() != 0) {
    throw nb::python_error();
  }
}

bool is_plain_ndarray(nb::handle value) noexcept { return PyArray_CheckExact(value.ptr()); }

bool is_numpy_bool(nb::handle value) noexcept { return PyArray_IsScalar(value.ptr(), Bool) != 0; }

bool is_numpy_integer(nb::handle value) noexcept {
  // NumPy counts a timedelta64 among the integers.
  return PyArray_IsScalar(value.ptr(), Integer) && !PyArray_IsScalar(value.ptr(), Timedelta);
}

std::optional<Tensor> view_numpy(nb::handle ndarray) {
  PyArrayObject* array = as_array(ndarray);
  const auto* type = std::ranges::find(kNumpyTypes, PyArray_TYPE(array), &NumpyType::number);
  if (type == kNumpyTypes.end() || PyArray_ISBYTESWAPPED(array)) {
    return std::nullopt;
  }
  const int axes = PyArray_NDIM(array);
  return Tensor{.data = PyArray_DATA(array),
                .dtype = type->dtype,
                .shape = Shape(PyArray_DIMS(array), PyArray_DIMS(array) + axes),
                .strides = {PyArray_STRIDES(array), PyArray_STRIDES(array) + axes},
                .read_only = !PyArray_ISWRITEABLE(array)};
}

nb::object to_numpy(Tensor tensor) {
  using Owner = std::shared_ptr<const void>;
  static_assert(sizeof(npy_intp) == sizeof(std::size_t));
  nb::capsule owner(new Owner(std::move(tensor.owner)),
                    [](void* pointer) noexcept { delete static_cast<Owner*>(pointer); });
  nb::object array = nb::steal(PyArray_New(
      &PyArray_Type, static_cast<int>(tensor.shape.size()),
      reinterpret_cast<const npy_intp*>(tensor.shape.data()), number_of(tensor.dtype),
      tensor.strides.data(), tensor.data, 0, tensor.read_only ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  if (!array.is_valid() || PyArray_SetBaseObject(as_array(array), owner.release().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

hint::NumpyDtype numpy_dtype(DType dtype) {
  return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(number_of(dtype))));
}

}  // namespace nearfield::python
