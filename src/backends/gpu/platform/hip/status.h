#pragma once

#include <hip/hip_runtime_api.h>

#include "base/errors.h"

namespace nearfield::gpu::platform {

/// Clears the error of a call whose failure does not matter, or the host program's next check would
/// find it.
inline void ignore(hipError_t status) noexcept {
  if (status != hipSuccess) {
    static_cast<void>(hipGetLastError());
  }
}

/// Throws kOutOfMemory or kDeviceError unless `status` is success. `action` follows "could not".
inline void check(hipError_t status, const char* action) {
  ignore(status);
  if (status != hipSuccess) {
    throw DeviceFault(
        status == hipErrorOutOfMemory ? ErrorCode::kOutOfMemory : ErrorCode::kDeviceError,
        "HIP could not ", action, ": ", hipGetErrorString(status));
  }
}

}  // namespace nearfield::gpu::platform
