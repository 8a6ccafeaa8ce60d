// The one file that names the back ends.
#include "runtime/backends.h"

#include <array>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "backends/vulkan/backend.h"

namespace nearfield::runtime {
namespace {

compute::Discovery discover_cpu() {
  compute::Discovery found;
  found.devices.push_back(cpu::make_device());
  return found;
}

constexpr std::array kBackends{
#if defined(NEARFIELD_HAS_CUDA)
    Backend{"cuda", gpu::discover},
#else
    Backend{"cuda", nullptr},
#endif
#if defined(NEARFIELD_HAS_HIP)
    Backend{"hip", gpu::discover},
#else
    Backend{"hip", nullptr},
#endif
#if defined(NEARFIELD_HAS_VULKAN)
    Backend{"vulkan", vulkan::discover},
#else
    Backend{"vulkan", nullptr},
#endif
    Backend{"cpu", discover_cpu},
};

}  // namespace

std::span<const Backend> known_backends() noexcept { return kBackends; }

#if defined(NEARFIELD_HAS_CUDA)
void begin_range(const char* name) noexcept { gpu::begin_range(name); }
void end_range() noexcept { gpu::end_range(); }
#else
void begin_range(const char* /*name*/) noexcept {}
void end_range() noexcept {}
#endif

}  // namespace nearfield::runtime
