// NVTX does nothing unless a profiler has started the process.
#include <nvtx3/nvToolsExt.h>

#include "backends/gpu/backend.h"

namespace nearfield::gpu {

void begin_range(const char* name) noexcept { nvtxRangePushA(name); }
void end_range() noexcept { nvtxRangePop(); }

}  // namespace nearfield::gpu
