// What "auto" does when its GPU fails, outside the calls that Placement::run retries.
#pragma once

#include "base/errors.h"
#include "runtime/health.h"
#include "runtime/pressure.h"
#include "runtime/registry.h"

namespace nearfield::index {

/// A GPU has failed so badly that its memory cannot be read, and it had the only copy of some rows.
class RowsLost : public Error {
 public:
  RowsLost(const compute::Device& gpu, const DeviceFault& cause)
      : Error(
            ErrorCode::kDeviceError,
            concat(gpu.id(),
                   " has failed, and its rows have no copy on the host or in a collection's file: ",
                   cause.what())) {}
};

/// Returns `copy()`, which copies from the GPU to the host. If the read fails, disables the GPU for
/// a back-off period and throws RowsLost.
template <class Copy>
auto read_from_gpu(compute::Device& gpu, const Copy& copy) {
  try {
    return copy();
  } catch (const DeviceFault& fault) {
    if (fault.is_lack_of_memory()) {
      throw;
    }
    runtime::Health(gpu).lost(fault);
    throw RowsLost(gpu, fault);
  }
}

/// Returns `work()`. If that loses rows with a GPU, calls `recover()` and then `work()` once more,
/// which finds the GPU disabled and uses the CPU. Also calls it once more if it lacked memory after
/// a sketch was dropped, since it may have kept that sketch alive itself.
template <class Work, class Recover = void (*)()>
auto retry_if_lost(const Work& work, const Recover& recover = [] {}) {
  const std::uint64_t drops = runtime::sketch_drops();
  try {
    return work();
  } catch (const RowsLost&) {
    recover();
  } catch (const DeviceFault& fault) {
    if (!fault.is_lack_of_memory() || runtime::sketch_drops() == drops) {
      throw;
    }
  }
  return work();
}

/// Returns `make(device)` for the first GPU of `devices`, or the CPU if there is none. Under
/// "auto", tries the CPU if the GPU fails.
template <class Make>
auto on_gpu_or_cpu(const runtime::DeviceChoice& devices, const Make& make) {
  compute::Device& front = devices.front();
  if (!devices.is_auto_gpu) {
    return make(front);
  }
  try {
    return make(front);
  } catch (const DeviceFault& fault) {
    runtime::Health(front).failed(fault);
  }
  return make(runtime::cpu_device());
}

}  // namespace nearfield::index
