#include "device_array.h"

#include <nanobind/stl/string.h>

#include <string>

#include "arguments.h"
#include "base/errors.h"
#include "dlpack.h"
#include "gil.h"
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

nb::object export_to_host(const DeviceArray& array, bool versioned, nb::handle copy) {
  if (copy.is(Py_False)) {
    throw nb::buffer_error("an array on a GPU cannot be exported to the host without a copy");
  }
  const nb::object host = array.to_host();
  Tensor tensor = *view_numpy(host);
  tensor.owner = keep_alive(host);
  return dlpack::to_capsule(tensor, versioned);
}

nb::object export_array(const DeviceArray& array, nb::handle stream, nb::handle max_version,
                        nb::handle device, nb::handle copy) {
  const bool versioned = !max_version.is_none() && nb::cast<int>(max_version[0]) >= 1;
  if (!device.is_none() && !nb::tuple(device).equal(dlpack::device_of(array.tensor().location))) {
    if (!nb::tuple(device).equal(dlpack::device_of(Location{}))) {
      throw nb::buffer_error("an array can be exported only to its own device or to the host");
    }
    return export_to_host(array, versioned, copy);
  }
  if (copy.is(Py_True)) {
    throw nb::buffer_error("an array is not copied on its device: export it, then copy it");
  }
  const bool unordered = stream.equal(nb::int_(-1));
  if (!unordered) {
    array.order_before(to_stream(stream).value_or(Stream{}));
  }
  return dlpack::to_capsule(array.tensor(), versioned);
}

nb::object convert_for_numpy(const DeviceArray& array, nb::handle dtype, nb::handle copy) {
  if (copy.is(Py_False)) {
    refuse("an array on a GPU cannot become a NumPy array without a copy");
  }
  return dtype.is_none() ? array.to_host() : array.to_host().attr("astype")(dtype);
}

std::string device_id(const DeviceArray& array) { return to_string(array.tensor().location); }

}  // namespace

void DeviceArray::order_before(Stream stream) const {
  const ReleasedGil released;
  std::visit([stream](const auto& memory) { memory.order_before(stream); }, memory_);
}

nb::object DeviceArray::to_host() const {
  Tensor host = tensor_;
  const auto download = [&host](const auto& memory) {
    const auto copy = without_gil([&] { return memory.to_host(); });
    const auto offset =
        static_cast<std::byte*>(host.data) - reinterpret_cast<std::byte*>(memory.data());
    host.data = reinterpret_cast<std::byte*>(copy.data()) + offset;
    host.owner = copy.view().owner;
  };
  std::visit(download, memory_);
  host.location = {};
  host.read_only = false;
  return to_numpy(std::move(host));
}

nb::object to_python(const MatrixView& view, std::size_t axes) {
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
  nb::class_<DeviceArray>(module, "DeviceArray",
                          "An array on a GPU. Pass it to from_dlpack, or back to nearfield.")
      .def_prop_ro("shape", [](const DeviceArray& self) { return to_tuple(self.tensor().shape); })
      .def_prop_ro("dtype",
                   [](const DeviceArray& self) { return numpy_dtype(self.tensor().dtype); })
      .def_prop_ro("device", device_id)
      .def("to_host", &DeviceArray::to_host, "Wait for the array and copy it into a NumPy array.")
      .def("__array__", convert_for_numpy, option("dtype"), option("copy"))
      .def("__dlpack__", export_array, nb::kw_only(), option("stream"), option("max_version"),
           option("dl_device"), option("copy"))
      .def("__dlpack_device__",
           [](const DeviceArray& self) { return dlpack::device_of(self.tensor().location); })
      .def("__repr__", [](const DeviceArray& self) {
        return concat("DeviceArray(shape=", to_text(self.tensor().shape),
                      ", dtype=", name_of(self.tensor().dtype), ", device='", device_id(self),
                      "')");
      });
}

}  // namespace nearfield::python
