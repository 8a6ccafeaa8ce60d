#pragma once

#include "backends/gpu/platform/runtime.h"
#include "compute/device.h"

namespace nearfield::gpu {

/// A GPU's speeds, from its architecture, its size and its memory's bandwidth.
[[nodiscard]] compute::Speeds estimate_speeds(const platform::Capabilities& gpu);

}  // namespace nearfield::gpu
