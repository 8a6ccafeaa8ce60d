#include "tensor.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

namespace nearfield::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct ElementType {
  DType dtype;
  Code code;
  const char* name;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {DType::kF32, Code::Float, "float32"},
    {DType::kF16, Code::Float, "float16"},
    {DType::kF64, Code::Float, "float64"},
    {DType::kBF16, Code::Bfloat, "bfloat16"},
    {DType::kI64, Code::Int, "int64"},
    {DType::kI32, Code::Int, "int32"},
    {DType::kI16, Code::Int, "int16"},
    {DType::kI8, Code::Int, "int8"},
    {DType::kU64, Code::UInt, "uint64"},
    {DType::kU32, Code::UInt, "uint32"},
    {DType::kU16, Code::UInt, "uint16"},
    {DType::kU8, Code::UInt, "uint8"},
    {DType::kBool, Code::Bool, "bool"},
});

const ElementType& element_type(DType dtype) noexcept {
  return *std::ranges::find(kElementTypes, dtype, &ElementType::dtype);
}

}  // namespace

std::size_t Tensor::size() const noexcept {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

bool Tensor::is_contiguous() const {
  const auto expected = contiguous_strides(shape, dtype);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != expected[axis]) {
      return size() == 0;
    }
  }
  return true;
}

std::optional<MatrixView> Tensor::matrix() const {
  MatrixView view = MatrixView::of(data, dtype, 1, shape.empty() ? 1 : shape.back(), location);
  view.owner = owner;
  // An axis of length 1 may have any stride, so its stride is ignored.
  if (view.cols > 1) {
    view.col_stride = strides.back();
  }
  for (auto axis = std::ssize(shape) - 2; axis >= 0; --axis) {
    if (shape[axis] > 1 && size() > 0) {
      if (view.rows == 1) {
        view.row_stride = strides[axis];
      } else if (strides[axis] != view.row_stride * static_cast<std::ptrdiff_t>(view.rows)) {
        return std::nullopt;
      }
    }
    view.rows *= shape[axis];
  }
  return view;
}

std::vector<std::ptrdiff_t> contiguous_strides(const Shape& shape, DType dtype) {
  std::vector<std::ptrdiff_t> strides(shape.size());
  std::size_t stride = size_of(dtype);
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<std::ptrdiff_t>(stride);
    stride *= std::max<std::size_t>(shape[axis], 1);
  }
  return strides;
}

Tensor reshaped(MatrixView view, Shape shape) {
  auto strides = contiguous_strides(shape, view.dtype);
  return {.data = const_cast<void*>(view.data),
          .dtype = view.dtype,
          .shape = std::move(shape),
          .strides = std::move(strides),
          .location = view.location,
          .owner = std::move(view.owner)};
}

Shape extended(Shape shape, std::size_t extent) {
  shape.push_back(extent);
  return shape;
}

nb::tuple to_tuple(const Shape& shape) {
  nb::list extents;
  for (const std::size_t extent : shape) {
    extents.append(extent);
  }
  return nb::tuple(extents);
}

std::string to_text(const Shape& shape) { return nb::repr(to_tuple(shape)).c_str(); }

const char* name_of(DType dtype) noexcept { return element_type(dtype).name; }

nb::dlpack::dtype dlpack_dtype(DType dtype) noexcept {
  return {.code = static_cast<std::uint8_t>(element_type(dtype).code),
          .bits = static_cast<std::uint8_t>(8 * size_of(dtype)),
          .lanes = 1};
}

std::optional<DType> from_dlpack_dtype(nb::dlpack::dtype dtype) noexcept {
  for (const ElementType& type : kElementTypes) {
    if (dlpack_dtype(type.dtype) == dtype) {
      return type.dtype;
    }
  }
  return std::nullopt;
}

}  // namespace nearfield::python
