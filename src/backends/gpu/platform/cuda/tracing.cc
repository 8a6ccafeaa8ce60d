// NVTX does nothing unless the process was started by a profiler.
#include <nvtx3/nvToolsExt.h>

#include "backends/gpu/backend.h"

namespace nearfield::gpu {

void begin_range(const char* name) noexcept { nvtxRangePushA(name); }
void end_range() noexcept { nvtxRangePop(); }

}  // namespace nearfield::gpu
