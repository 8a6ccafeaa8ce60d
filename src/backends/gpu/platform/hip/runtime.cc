#include "backends/gpu/platform/runtime.h"

#include <algorithm>

#include "backends/gpu/platform/hip/status.h"

namespace nearfield::gpu::platform {
namespace {

hipStream_t native(Stream stream) { return static_cast<hipStream_t>(stream.handle); }
hipEvent_t native(EventHandle event) { return static_cast<hipEvent_t>(event.handle); }

bool is_ready(hipError_t status) {
  if (status == hipErrorNotReady) {
    ignore(status);
    return false;
  }
  check(status, "finish its work");
  return true;
}

}  // namespace

int current_device() {
  int ordinal = 0;
  check(hipGetDevice(&ordinal), "tell the current device");
  return ordinal;
}

/// HIP has a context on every GPU from the start, which takes no memory until it is used.
bool has_context(int /*ordinal*/) noexcept { return true; }

std::optional<PreviousDevice> select_device(int ordinal) {
  const int previous = current_device();
  if (previous == ordinal) {
    return std::nullopt;
  }
  check(hipSetDevice(ordinal), "select a device");
  return PreviousDevice{.ordinal = previous};
}

void restore_device(PreviousDevice previous) noexcept { ignore(hipSetDevice(previous.ordinal)); }

/// missing_code has already checked the architecture, so this only checks that the GPU responds.
void check_device() { static_cast<void>(free_memory()); }

std::size_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(hipMemGetInfo(&free, &total), "read the free memory");
  return free;
}

void* allocate(std::size_t size, compute::MemoryKind memory_kind) {
  const bool pinned = memory_kind == compute::MemoryKind::kStaging;
  void* address = nullptr;
  // Coherent, since the host reads results as soon as a query finds the stream idle.
  const hipError_t status =
      pinned ? hipHostMalloc(&address, size, hipHostMallocMapped | hipHostMallocCoherent)
             : hipMalloc(&address, size);
  if (status != hipSuccess) {
    check(status,
          concat("allocate ", size, " bytes of ", pinned ? "pinned" : "device", " memory").c_str());
  }
  return address;
}

void release(void* address, compute::MemoryKind memory_kind) noexcept {
  synchronize_device();
  ignore(memory_kind == compute::MemoryKind::kStaging ? hipHostFree(address) : hipFree(address));
}

void synchronize_device() noexcept { ignore(hipDeviceSynchronize()); }

bool pin(void* address, std::size_t size) noexcept {
  const hipError_t status = hipHostRegister(address, size, hipHostRegisterPortable);
  ignore(status);
  return status == hipSuccess;
}

void unpin(void* address) noexcept {
  synchronize_device();
  ignore(hipHostUnregister(address));
}

Stream create_stream() {
  hipStream_t stream = nullptr;
  check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking), "create a stream");
  return {stream};
}

void destroy_stream(Stream stream) noexcept { ignore(hipStreamDestroy(native(stream))); }

bool is_idle(Stream stream) { return is_ready(hipStreamQuery(native(stream))); }

void copy(void* to, const void* from, std::size_t size, Stream stream) {
  check(hipMemcpyAsync(to, from, size, hipMemcpyDefault, native(stream)), "copy memory");
}

void fill(void* address, std::uint8_t byte, std::size_t size, Stream stream) {
  check(hipMemsetAsync(address, byte, size, native(stream)), "fill memory");
}

EventHandle create_event(bool timed) {
  hipEvent_t event = nullptr;
  check(hipEventCreateWithFlags(&event, timed ? hipEventDefault : hipEventDisableTiming),
        "create an event");
  return {event};
}

void destroy_event(EventHandle event) noexcept { ignore(hipEventDestroy(native(event))); }

void record(EventHandle event, Stream stream) {
  check(hipEventRecord(native(event), native(stream)), "record an event");
}

void record_all(EventHandle /*event*/) { check(hipDeviceSynchronize(), "finish its work"); }

bool is_passed(EventHandle event) { return is_ready(hipEventQuery(native(event))); }

void wait(Stream stream, EventHandle event) {
  check(hipStreamWaitEvent(native(stream), native(event), 0), "order a stream after an event");
}

double seconds_between(EventHandle start, EventHandle end) {
  float milliseconds = 0;
  check(hipEventElapsedTime(&milliseconds, native(start), native(end)), "time a kernel");
  return milliseconds * 1e-3;
}

Resources prepare(const Launch& launch) {
  hipFuncAttributes attributes{};
  check(hipFuncGetAttributes(&attributes, launch.entry), "load a kernel");
  int blocks = 0;
  check(hipOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, launch.entry, static_cast<int>(launch.threads), launch.shared_memory),
        "compute a kernel's occupancy");
  int most_threads = 0;
  check(hipDeviceGetAttribute(&most_threads, hipDeviceAttributeMaxThreadsPerMultiProcessor,
                              current_device()),
        "read a device attribute");
  // HIP only estimates this. A kernel that really does not fit fails at its launch.
  blocks = std::max(blocks, 1);
  return {.registers = static_cast<unsigned>(attributes.numRegs),
          .local_memory = attributes.localSizeBytes,
          .blocks_per_multiprocessor = static_cast<unsigned>(blocks),
          .occupancy = std::min(static_cast<double>(blocks) * launch.threads / most_threads, 1.0)};
}

void launch(const Launch& launch, unsigned blocks, const void* args, Stream stream) {
  void* parameter = const_cast<void*>(args);  // NOLINT(*-const-cast): HIP only copies it.
  check(hipLaunchKernel(launch.entry, dim3(blocks), dim3(launch.threads), &parameter,
                        launch.shared_memory, native(stream)),
        "launch a kernel");
}

}  // namespace nearfield::gpu::platform
