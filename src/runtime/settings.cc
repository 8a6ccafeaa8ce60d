#include "base/errors.h"
#include "base/parallel.h"
#include "nearfield/devices.h"
#include "runtime/lane.h"
#include "runtime/registry.h"
#include "runtime/router.h"
#include "runtime/statistics.h"

namespace nearfield {

void configure(const Configuration& configuration) {
  constexpr std::size_t kMostThreads = 4096;
  if (configuration.threads > kMostThreads) {
    refuse("threads is ", *configuration.threads, ", but the limit is ", kMostThreads);
  }
  const std::optional<double>& threshold = configuration.gpu_threshold;
  if (threshold && threshold != kMeasuredThreshold && !(*threshold >= 0)) {
    refuse("gpu_threshold is ", *threshold, ", but it must be 0 or more");
  }
  if (configuration.threads) {
    set_thread_count(*configuration.threads);
  }
  if (threshold) {
    runtime::set_gpu_threshold(*threshold);
  }
  if (configuration.statistics) {
    runtime::set_statistics(*configuration.statistics);
  }
  if (const std::optional<std::size_t> limit = configuration.memory_limit) {
    runtime::set_memory_limit(*limit > 0 ? *limit : compute::kNoLimit);
  }
}

void trim() { runtime::trim_lanes(); }

}  // namespace nearfield
