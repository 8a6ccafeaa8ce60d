#include "backends/gpu/platform/cuda/status.h"

#include "base/errors.h"

namespace nearfield::gpu::platform {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) {
    return;
  }
  cudaGetLastError();  // Clear the error, or the host program's next check would find it.
  throw DeviceFault(
      status == cudaErrorMemoryAllocation ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceError,
      "CUDA could not ", action, ": ", cudaGetErrorString(status));
}

void* driver_function(const char* name, unsigned version) noexcept {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found{};
  if (cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault, &found) !=
      cudaSuccess) {
    cudaGetLastError();
    return nullptr;
  }
  return found == cudaDriverEntryPointSuccess ? function : nullptr;
}

}  // namespace nearfield::gpu::platform
