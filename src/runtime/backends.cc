// The one file that names the back ends.
#include "runtime/backends.h"

#include <array>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"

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
    Backend{"hip", nullptr},
    Backend{"vulkan", nullptr},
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
