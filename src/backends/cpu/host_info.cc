#include "backends/cpu/host_info.h"

#include "backends/cpu/kernels.h"
#include "base/parallel.h"
#include "base/platform/host.h"

namespace nearfield::cpu {

DeviceInfo host_info() {
  return {.id = "cpu",
          .name = platform::processor_name().value_or("CPU"),
          .backend = "cpu",
          .total_memory = platform::total_host_memory(),
          .free_memory = platform::available_host_memory(),
          .architecture = platform::processor_architecture(),
          .compute_units = available_cores(),
          .max_threads = thread_count(),
          .features = {best_kernels().target}};
}

}  // namespace nearfield::cpu
