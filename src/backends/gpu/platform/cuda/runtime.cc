#include "backends/gpu/platform/runtime.h"

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include "backends/gpu/platform/cuda/contexts.h"
#include "backends/gpu/platform/cuda/status.h"
#include "base/errors.h"

namespace nearfield::gpu::platform {
namespace {

cudaStream_t native(Stream stream) { return static_cast<cudaStream_t>(stream.handle); }
cudaEvent_t native(EventHandle event) { return static_cast<cudaEvent_t>(event.handle); }

bool is_ready(cudaError_t status) {
  if (status == cudaErrorNotReady) {
    return false;
  }
  check(status, "finish its work");
  return true;
}

}  // namespace

void* allocate(std::size_t size, compute::MemoryKind memory_kind) {
  const bool pinned = memory_kind == compute::MemoryKind::kStaging;
  void* address = nullptr;
  const cudaError_t status =
      pinned ? cudaHostAlloc(&address, size, cudaHostAllocMapped) : cudaMalloc(&address, size);
  if (status != cudaSuccess) {
    check(status,
          concat("allocate ", size, " bytes of ", pinned ? "pinned" : "device", " memory").c_str());
  }
  return address;
}

void release(void* address, compute::MemoryKind memory_kind) noexcept {
  synchronize_device();
  if (memory_kind == compute::MemoryKind::kStaging) {
    cudaFreeHost(address);
  } else {
    cudaFree(address);
  }
}

void synchronize_device() noexcept { cudaDeviceSynchronize(); }

bool pin(void* address, std::size_t size) noexcept {
  const bool is_pinned = cudaHostRegister(address, size, cudaHostRegisterPortable) == cudaSuccess;
  if (!is_pinned) {
    cudaGetLastError();
  }
  return is_pinned;
}

void unpin(void* address) noexcept {
  synchronize_device();
  cudaHostUnregister(address);
}

Stream create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return {stream};
}

void destroy_stream(Stream stream) noexcept { cudaStreamDestroy(native(stream)); }

bool is_idle(Stream stream) { return is_ready(cudaStreamQuery(native(stream))); }

void copy(void* to, const void* from, std::size_t size, Stream stream) {
  check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, native(stream)), "copy memory");
}

void fill(void* address, std::uint8_t byte, std::size_t size, Stream stream) {
  check(cudaMemsetAsync(address, byte, size, native(stream)), "fill memory");
}

EventHandle create_event(bool timed) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming),
        "create an event");
  return {event};
}

void destroy_event(EventHandle event) noexcept { cudaEventDestroy(native(event)); }

void record(EventHandle event, Stream stream) {
  check(cudaEventRecord(native(event), native(stream)), "record an event");
}

void record_all(EventHandle event) {
  static const auto record_context =
      reinterpret_cast<PFN_cuCtxRecordEvent_v12050>(driver_function("cuCtxRecordEvent", 12050));
  if (record_context == nullptr ||
      record_context(current_context(), native(event)) != CUDA_SUCCESS) {
    check(cudaDeviceSynchronize(), "finish its work");
  }
}

bool is_passed(EventHandle event) { return is_ready(cudaEventQuery(native(event))); }

void wait(Stream stream, EventHandle event) {
  check(cudaStreamWaitEvent(native(stream), native(event), 0), "order a stream after an event");
}

double seconds_between(EventHandle start, EventHandle end) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, native(start), native(end)), "time a kernel");
  return milliseconds * 1e-3;
}

Resources prepare(const Launch& launch) {
  const int ordinal = current_device();
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, launch.entry), "load a kernel");
  // Always set the device's maximum, so that one thread cannot lower the limit that another needs.
  int most_shared = 0;
  check(cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal),
        "read a device attribute");
  check(cudaFuncSetAttribute(launch.entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             most_shared - static_cast<int>(attributes.sharedSizeBytes)),
        "raise a kernel's shared memory");
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, launch.entry, static_cast<int>(launch.threads), launch.shared_memory),
        "compute a kernel's occupancy");
  if (blocks == 0) {
    throw DeviceFault(ErrorCode::kDeviceError, "the kernel ", launch.name,
                      " does not fit on this GPU");
  }
  int most_threads = 0;
  check(cudaDeviceGetAttribute(&most_threads, cudaDevAttrMaxThreadsPerMultiProcessor, ordinal),
        "read a device attribute");
  return {.registers = static_cast<unsigned>(attributes.numRegs),
          .local_memory = attributes.localSizeBytes,
          .blocks_per_multiprocessor = static_cast<unsigned>(blocks),
          .occupancy = static_cast<double>(blocks) * launch.threads / most_threads,
          .can_start_early = attributes.ptxVersion >= 90};
}

void launch(const Launch& launch, unsigned blocks, const void* args, Stream stream) {
  void* parameter = const_cast<void*>(args);  // NOLINT(*-const-cast): CUDA only copies it.
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(blocks),
                                  .blockDim = dim3(launch.threads),
                                  .dynamicSmemBytes = launch.shared_memory,
                                  .stream = native(stream),
                                  .attrs = &early,
                                  .numAttrs = launch.starts_early ? 1U : 0U};
  check(cudaLaunchKernelExC(&config, launch.entry, &parameter), "launch a kernel");
}

}  // namespace nearfield::gpu::platform
