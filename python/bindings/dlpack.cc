#include "dlpack.h"

#include <memory>
#include <type_traits>
#include <vector>

#include "base/errors.h"

namespace nearfield::python::dlpack {
namespace {

constexpr std::uintptr_t kLegacyDefaultStream = 1;
constexpr std::uint64_t kReadOnly = 1;
constexpr std::uint64_t kIsCopied = 2;

/// DLManagedTensor.
struct Unversioned {
  static constexpr const char* kCapsuleName = "dltensor";

  nb::dlpack::dltensor tensor;
  void* context = nullptr;
  void (*deleter)(Unversioned*) = nullptr;
};

/// DLManagedTensorVersioned.
struct Versioned {
  static constexpr const char* kCapsuleName = "dltensor_versioned";

  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  nb::dlpack::dltensor tensor;
};

/// DLPackExchangeAPI, of which only two functions are called.
struct Exchange {
  static constexpr const char* kCapsuleName = "dlpack_exchange_api";

  std::uint32_t major;
  std::uint32_t minor;
  const void* previous;
  const void* allocate;
  int (*export_tensor)(void* array, Versioned** tensor);
  const void* import_tensor;
  const void* view_tensor;
  int (*current_stream)(std::int32_t device_type, std::int32_t device_id, void** stream);
};

/// Null if the capsule is of another kind, or a consumer has taken the tensor and renamed it.
template <class Managed>
Managed* contents(PyObject* capsule) noexcept {
  if (PyCapsule_IsValid(capsule, Managed::kCapsuleName) == 0) {
    return nullptr;
  }
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kCapsuleName));
}

nb::dlpack::device to_device(Location location) noexcept {
  if (location.kind == Location::Kind::kHip) {
    return {.device_type = nb::device::rocm::value, .device_id = location.ordinal};
  }
  return {.device_type = location.is_host() ? nb::device::cpu::value : nb::device::cuda::value,
          .device_id = location.ordinal};
}

Location to_location(nb::dlpack::device device, const char* name) {
  switch (device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
    case nb::device::rocm_host::value:
      return {};
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value:
      return Location::cuda(device.device_id);
    case nb::device::rocm::value:
      return Location::hip(device.device_id);
    default:
      refuse(name, " is on a device of DLPack type ", device.device_type,
             ", but it must be on the host or on a CUDA or ROCm device");
  }
}

Tensor view(const nb::dlpack::dltensor& source, bool read_only, const char* name) {
  const auto dtype = from_dlpack_dtype(source.dtype);
  if (!dtype) {
    const bool complex =
        source.dtype.code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex);
    refuse(name, " has ", complex ? "complex" : "unsupported", " elements of ",
           int{source.dtype.bits}, " bits, but it must hold integers or floats of 16 to 64 bits");
  }
  Tensor tensor{.data = static_cast<std::byte*>(source.data) + source.byte_offset,
                .dtype = *dtype,
                .shape = Shape(source.shape, source.shape + source.ndim),
                .location = to_location(source.device, name),
                .read_only = read_only};
  tensor.strides = contiguous_strides(tensor.shape, *dtype);
  for (int axis = 0; source.strides != nullptr && axis < source.ndim; ++axis) {
    // Unsigned, because CuPy divides a negative stride as unsigned, and this product undoes that.
    const auto elements = static_cast<std::uint64_t>(source.strides[axis]);
    tensor.strides[axis] = static_cast<std::ptrdiff_t>(elements * size_of(*dtype));
  }
  return tensor;
}

/// A capsule that frees the tensor unless a consumer takes it.
template <class Managed>
nb::object wrap(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, Managed::kCapsuleName, [](PyObject* self) {
    auto* unconsumed = contents<Managed>(self);
    if (unconsumed != nullptr && unconsumed->deleter != nullptr) {
      unconsumed->deleter(unconsumed);
    }
  });
  if (capsule == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(capsule);
}

/// Whether work on `stream` may read the tensor without waiting for its producer.
bool is_ordered(const Exchange& exchange, nb::dlpack::device device, Stream stream) {
  if (device.device_type != nb::device::cuda::value &&
      device.device_type != nb::device::rocm::value) {
    return device.device_type == nb::device::cpu::value;
  }
  void* current = nullptr;
  return exchange.current_stream(device.device_type, device.device_id, &current) == 0 &&
         stream_of(reinterpret_cast<std::uintptr_t>(current)) == stream;
}

/// The state behind an exported tensor. It holds no Python object, since a consumer may free it on
/// any thread.
template <class Managed>
struct Export {
  Managed managed{};
  std::vector<std::int64_t> shape{};
  std::vector<std::int64_t> strides{};
  std::shared_ptr<const void> owner{};
};

template <class Managed>
nb::object make_capsule(const Tensor& tensor, [[maybe_unused]] bool is_copy) {
  auto held = std::make_unique<Export<Managed>>();
  held->shape.assign(tensor.shape.begin(), tensor.shape.end());
  for (const std::ptrdiff_t stride : tensor.strides) {
    held->strides.push_back(stride / static_cast<std::ptrdiff_t>(size_of(tensor.dtype)));
  }
  held->owner = tensor.owner;

  Managed& managed = held->managed;
  managed.tensor = {.data = tensor.size() == 0 ? nullptr : tensor.data,
                    .device = to_device(tensor.location),
                    .ndim = static_cast<std::int32_t>(tensor.shape.size()),
                    .dtype = dlpack_dtype(tensor.dtype),
                    .shape = held->shape.data(),
                    .strides = held->strides.data()};
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.flags = (tensor.read_only ? kReadOnly : 0) | (is_copy ? kIsCopied : 0);
  }

  nb::object capsule = wrap(&managed);
  managed.context = held.release();
  return capsule;
}

}  // namespace

Stream stream_of(std::uintptr_t number) noexcept {
  return {.handle = number == kLegacyDefaultStream ? nullptr : reinterpret_cast<void*>(number)};
}

std::uintptr_t number_of(Stream stream) noexcept {
  return stream == Stream{} ? kLegacyDefaultStream
                            : reinterpret_cast<std::uintptr_t>(stream.handle);
}

nb::tuple device_of(Location location) {
  const nb::dlpack::device device = to_device(location);
  return nb::make_tuple(device.device_type, device.device_id);
}

nb::object capsule_by_exchange(nb::handle array, Stream stream) {
  // Ignore an inherited table, because a subclass may override __dlpack__.
  const nb::object table = array.type().attr("__dict__").attr("get")("__dlpack_c_exchange_api__");
  const auto* exchange = contents<Exchange>(table.ptr());
  if (exchange == nullptr || exchange->major != Versioned().major) {
    return {};
  }
  Versioned* managed = nullptr;
  nb::object capsule;  // Destroyed after PyErr_Clear, as its deleter may run Python code.
  if (exchange->export_tensor(array.ptr(), &managed) == 0) {
    capsule = wrap(managed);
    if (is_ordered(*exchange, managed->tensor.device, stream)) {
      return capsule;
    }
  }
  PyErr_Clear();  // __dlpack__ will say what is wrong.
  return {};
}

Tensor view_capsule(nb::handle capsule, const char* name) {
  if (const auto* managed = contents<Unversioned>(capsule.ptr())) {
    return view(managed->tensor, false, name);
  }
  const auto* managed = contents<Versioned>(capsule.ptr());
  if (managed == nullptr || managed->major != Versioned().major) {
    refuse(name, ".__dlpack__() did not return a capsule of DLPack 0.x or 1.x");
  }
  return view(managed->tensor, (managed->flags & kReadOnly) != 0, name);
}

nb::object to_capsule(const Tensor& tensor, CapsuleOptions options) {
  return options.is_versioned ? make_capsule<Versioned>(tensor, options.is_copy)
                              : make_capsule<Unversioned>(tensor, options.is_copy);
}

}  // namespace nearfield::python::dlpack
