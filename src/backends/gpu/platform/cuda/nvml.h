#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <optional>

namespace nearfield::gpu::platform {

/// A GPU's free bytes by NVML, the driver's management library, which needs no context on the GPU.
/// Empty if NVML is not installed or does not tell.
[[nodiscard]] std::optional<std::size_t> free_memory_by_nvml(const cudaUUID_t& uuid);

}  // namespace nearfield::gpu::platform
