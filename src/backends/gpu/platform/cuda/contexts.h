#pragma once

#include <cuda.h>

namespace nearfield::gpu::platform {

/// The driver's context that is bound to this thread, or null.
[[nodiscard]] CUcontext current_context();

}  // namespace nearfield::gpu::platform
