#include "device_array.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "arguments.h"
#include "base/errors.h"
#include "dlpack.h"
#include "gil.h"
#include "index/arrays/streams.h"
#include "module.h"

namespace nearfield::python {
namespace {

/// The bytes from a tensor's lowest address to its highest.
Array<std::uint8_t> bytes_of(const Tensor& tensor) {
  std::ptrdiff_t begin = 0;
  std::ptrdiff_t end = 0;
  if (tensor.size() > 0) {
    end = static_cast<std::ptrdiff_t>(size_of(tensor.dtype));
    for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      const auto reach = tensor.strides[axis] * static_cast<std::ptrdiff_t>(tensor.shape[axis] - 1);
      (reach < 0 ? begin : end) += reach;
    }
  }
  return Array<std::uint8_t>::borrow(static_cast<std::uint8_t*>(tensor.data) + begin, 1,
                                     end - begin, tensor.location, tensor.owner);
}

/// Points a tensor that lies within `from` at the same elements of `to`, a copy of it.
template <class T>
Tensor moved(Tensor tensor, const Array<T>& from, const Array<T>& to) {
  const auto offset =
      static_cast<std::byte*>(tensor.data) - reinterpret_cast<std::byte*>(from.data());
  tensor.data = reinterpret_cast<std::byte*>(to.data()) + offset;
  tensor.location = to.location();
  tensor.read_only = false;
  tensor.owner = to.view().owner;
  return tensor;
}

using IntPair = hint::Argument<"tuple[int, int]">;

/// __dlpack__, as the array API standard specifies it.
hint::Any export_array(const DeviceArray& array, nb::handle stream, IntPair max_version,
                       IntPair device, hint::Bool copy) {
  const bool is_versioned =
      !max_version.is_none() && to_count(max_version[0], "max_version[0]", 0) >= 1;
  const bool must_copy = !copy.is_none() && to_flag(copy, "copy");
  const bool may_copy = must_copy || copy.is_none();
  if (!device.is_none() && !nb::tuple(device).equal(dlpack::device_of(array.tensor().location))) {
    if (!nb::tuple(device).equal(dlpack::device_of(Location{}))) {
      throw nb::buffer_error("an array can be exported only to its own device or to the host");
    }
    if (!may_copy) {
      throw nb::buffer_error("an array on a GPU cannot be exported to the host without a copy");
    }
    return dlpack::to_capsule(array.download(), {.is_versioned = is_versioned, .is_copy = true});
  }
  const bool is_unordered = stream.equal(nb::int_(-1));
  const Stream consumer = is_unordered ? Stream{} : to_stream(stream).value_or(Stream{});
  if (must_copy) {
    const DeviceArray copied = array.copy(consumer);
    if (is_unordered) {
      copied.ready_for_any_stream();  // The consumer cannot know which stream the copy is on.
    }
    return dlpack::to_capsule(copied.tensor(), {.is_versioned = is_versioned, .is_copy = true});
  }
  if (!is_unordered) {
    array.order_before(consumer);
  }
  return dlpack::to_capsule(array.tensor(), {.is_versioned = is_versioned});
}

/// Version 3 of the CUDA Array Interface. It waits for the array instead of naming a stream: most
/// consumers would wait for that stream on the host anyway, and some would ignore it.
hint::Result<"dict[str, typing.Any]"> cuda_array_interface(const DeviceArray& array) {
  const Tensor& tensor = array.tensor();
  if (tensor.location.kind != Location::Kind::kCuda) {
    throw nb::attribute_error("only an array on a CUDA device has __cuda_array_interface__");
  }
  array.ready_for_any_stream();
  const auto address = tensor.size() == 0 ? 0 : reinterpret_cast<std::uintptr_t>(tensor.data);
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = to_tuple(tensor.shape);
  interface["strides"] =
      tensor.is_contiguous() ? nb::object(nb::none()) : nb::tuple(nb::cast(tensor.strides));
  interface["typestr"] = numpy_dtype(tensor.dtype).attr("str");
  interface["data"] = nb::make_tuple(address, tensor.read_only);
  interface["stream"] = nb::none();
  return interface;
}

/// A DeviceArray is pickled as a NumPy array.
nb::tuple reduce_array(const DeviceArray& array) {
  return nb::make_tuple(nb::module_::import_("numpy").attr("asarray"),
                        nb::make_tuple(array.to_host()));
}

hint::NumpyArray convert_for_numpy(const DeviceArray& array,
                                   hint::Argument<"numpy.typing.DTypeLike"> dtype,
                                   hint::Bool copy) {
  if (copy.is(Py_False)) {
    refuse("an array on a GPU cannot become a NumPy array without a copy");
  }
  const nb::object on_host = array.to_host();
  return dtype.is_none() ? on_host : on_host.attr("astype")(dtype);
}

std::string device_id(const DeviceArray& array) { return to_string(array.tensor().location); }

}  // namespace

void DeviceArray::order_before(Stream stream) const {
  const ReleasedGil released;
  std::visit([stream](const auto& memory) { memory.order_before(stream); }, memory_);
}

void DeviceArray::ready_for_any_stream() const {
  const ReleasedGil released;
  std::visit([](const auto& memory) { index::ready_for_any_stream(memory); }, memory_);
}

DeviceArray DeviceArray::copy(Stream stream) const {
  const ReleasedGil released;
  const auto copy_all = [&](const auto& memory) {
    const auto copied = index::copy_on_device(memory, stream);
    return DeviceArray(moved(tensor_, memory, copied), copied);
  };
  return std::visit(copy_all, memory_);
}

Tensor DeviceArray::download() const {
  const ReleasedGil released;
  return std::visit([this](const auto& memory) { return moved(tensor_, memory, memory.to_host()); },
                    memory_);
}

hint::Any to_python(const MatrixView& view, std::size_t axes) {
  Tensor tensor{.data = const_cast<void*>(view.data),
                .dtype = view.dtype,
                .shape = {view.rows, view.cols},
                .strides = {view.row_stride, view.col_stride},
                .location = view.location,
                .read_only = true,
                .owner = view.owner};
  tensor.shape.resize(axes);
  tensor.strides.resize(axes);
  return view.location.is_host() ? to_numpy(tensor)
                                 : nb::cast(DeviceArray(tensor, bytes_of(tensor)));
}

void bind_device_array(nb::module_& module) {
  final_class<DeviceArray>(module, "DeviceArray",
                           "An array on a GPU. Pass it to from_dlpack, or back to nearfield.")
      .def_prop_ro(
          "shape", [](const DeviceArray& self) -> hint::Result<"tuple[int, ...]"> {
            return to_tuple(self.tensor().shape);
          })
      .def_prop_ro("dtype",
                   [](const DeviceArray& self) { return numpy_dtype(self.tensor().dtype); })
      .def_prop_ro("device", device_id)
      .def("to_host", &DeviceArray::to_host, "Wait for the array and copy it into a NumPy array.")
      .def("__array__", convert_for_numpy, option("dtype"), option("copy"))
      .def("__dlpack__", export_array, nb::kw_only(), option("stream"), option("max_version"),
           option("dl_device"), option("copy"))
      .def(
          "__dlpack_device__", [](const DeviceArray& self) -> hint::Result<"tuple[int, int]"> {
            return dlpack::device_of(self.tensor().location);
          })
      .def_prop_ro("__cuda_array_interface__", cuda_array_interface)
      .def("__reduce__", reduce_array)
      .def("__repr__", [](const DeviceArray& self) {
        return concat("DeviceArray(shape=", to_text(self.tensor().shape),
                      ", dtype=", name_of(self.tensor().dtype), ", device='", device_id(self),
                      "')");
      });
}

}  // namespace nearfield::python
