// Selects GPUs through the driver's contexts, which every copy of the CUDA runtime in the process
// shares, such as PyTorch's and our static one. cudaSetDevice will not do: it creates a context,
// so going back to a GPU that the thread never used would take half a gigabyte there.
#include "backends/gpu/platform/cuda/contexts.h"

#include <cudaTypedefs.h>

#include <atomic>
#include <vector>

#include "backends/gpu/platform/cuda/status.h"
#include "backends/gpu/platform/runtime.h"
#include "base/errors.h"

namespace nearfield::gpu::platform {
namespace {

/// The GPU that CUDA uses on a thread that has selected none.
constexpr int kDefaultDevice = 0;

template <class Function>
Function required_function(const char* name, unsigned version) {
  void* function = driver_function(name, version);
  if (function == nullptr) {
    throw DeviceFault(ErrorCode::kDeviceError, "the NVIDIA driver lacks ", name);
  }
  return reinterpret_cast<Function>(function);
}

/// A CUdevice, in these functions, is the GPU's ordinal.
struct Driver {
  /// For each GPU; null until it is first selected. They are retained until the process ends.
  std::vector<std::atomic<CUcontext>> primary_contexts =
      std::vector<std::atomic<CUcontext>>(count_devices());

#define NEARFIELD_LOAD(name, version) \
  PFN_##name##_v##version name = required_function<PFN_##name##_v##version>(#name, version)
  NEARFIELD_LOAD(cuCtxGetCurrent, 4000);
  NEARFIELD_LOAD(cuCtxGetDevice, 2000);
  NEARFIELD_LOAD(cuCtxSetCurrent, 4000);
  NEARFIELD_LOAD(cuDevicePrimaryCtxGetState, 7000);
  NEARFIELD_LOAD(cuDevicePrimaryCtxRetain, 7000);
  NEARFIELD_LOAD(cuGetErrorString, 6000);
#undef NEARFIELD_LOAD
};

/// Never destroyed, as GPU memory may be freed while the process exits.
Driver& driver() {
  static auto* const loaded = new Driver;
  return *loaded;
}

[[noreturn]] void fail_driver_call(CUresult result, const char* action, const char* advice = "") {
  const char* text = nullptr;
  driver().cuGetErrorString(result, &text);
  throw DeviceFault(
      result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceError,
      "CUDA could not ", action, ": ", text != nullptr ? text : "unknown error", advice);
}

/// The driver's own error for a compute mode that keeps this process out may be "unknown error".
const char* compute_mode_advice(int ordinal) {
  int mode = cudaComputeModeDefault;
  check(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, ordinal), "read the compute mode");
  switch (mode) {
    case cudaComputeModeProhibited:
      return "; the GPU's compute mode is Prohibited, so choose another GPU";
    case cudaComputeModeExclusiveProcess:
      return "; the GPU's compute mode allows one process at a time, so wait for the process that "
             "holds it, or choose another GPU";
    default:
      return "";
  }
}

CUcontext primary_context(int ordinal) {
  std::atomic<CUcontext>& retained = driver().primary_contexts.at(ordinal);
  CUcontext context = retained;
  if (context == nullptr) {
    if (const CUresult result = driver().cuDevicePrimaryCtxRetain(&context, ordinal);
        result != CUDA_SUCCESS) {
      fail_driver_call(result, "create a context", compute_mode_advice(ordinal));
    }
    retained = context;
  }
  return context;
}

/// The GPU of the context that is bound to this thread, if there is one.
std::optional<int> bound_device() {
  // Asking for the device without a context is an error, which compute-sanitizer would report.
  CUcontext context = nullptr;
  CUdevice device = 0;
  const bool is_bound = driver().cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr &&
                        driver().cuCtxGetDevice(&device) == CUDA_SUCCESS;
  return is_bound ? std::optional(device) : std::nullopt;
}

}  // namespace

CUcontext current_context() {
  CUcontext context = nullptr;
  if (const CUresult result = driver().cuCtxGetCurrent(&context); result != CUDA_SUCCESS) {
    fail_driver_call(result, "tell the current context");
  }
  return context;
}

int current_device() { return bound_device().value_or(kDefaultDevice); }

// NOLINTNEXTLINE(bugprone-exception-escape): discovery has loaded the driver's functions.
bool has_context(int ordinal) noexcept {
  unsigned flags = 0;
  int is_active = 0;
  driver().cuDevicePrimaryCtxGetState(ordinal, &flags, &is_active);
  return is_active != 0 || bound_device() == ordinal;
}

std::optional<PreviousDevice> select_device(int ordinal) {
  if (bound_device() == ordinal) {
    return std::nullopt;
  }
  CUcontext previous = current_context();
  if (const CUresult result = driver().cuCtxSetCurrent(primary_context(ordinal));
      result != CUDA_SUCCESS) {
    fail_driver_call(result, "select a device");
  }
  // The default GPU stays bound, as after any call of the runtime. The thread's current device is
  // the same either way, and its later calls have nothing to switch.
  if (previous == nullptr && ordinal == kDefaultDevice) {
    return std::nullopt;
  }
  return PreviousDevice{.context = previous};
}

// NOLINTNEXTLINE(bugprone-exception-escape): select_device has loaded them.
void restore_device(PreviousDevice previous) noexcept {
  driver().cuCtxSetCurrent(static_cast<CUcontext>(previous.context));
}

}  // namespace nearfield::gpu::platform
