// The host side of a vendor's runtime. Each platform implements these functions once; nothing
// outside platform/ and hopper/ names a vendor. Failures throw DeviceFault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "compute/buffer.h"
#include "nearfield/devices.h"
#include "nearfield/types.h"

namespace nearfield::gpu::platform {

/// What kernels are launched by.
struct Capabilities {
  Location location{};
  unsigned multiprocessors = 0;
  unsigned warp_size = 0;
  std::size_t shared_memory = 0;  ///< The most that a block can ask for.
  bool is_hopper = false;
  bool lacks_tensor_cores = false;  ///< Or the build does not use them.
  bool has_unified_memory = false;
};

/// The number of GPUs: at least one. Throws kDeviceError with the reason if there is none.
[[nodiscard]] int count_devices();

/// These two start no context on the GPU. `describe` leaves the id and the free memory empty.
[[nodiscard]] Capabilities capabilities(int ordinal);
[[nodiscard]] DeviceInfo describe(int ordinal);

/// Why this build has no code for the GPU; empty if it has.
[[nodiscard]] std::string missing_code(int ordinal);

/// The thread's current GPU, which all that follows acts on.
[[nodiscard]] int current_device();
void set_device(int ordinal);

[[nodiscard]] std::size_t free_memory();
[[nodiscard]] void* allocate(std::size_t size, compute::Placement placement);
/// Waits for the GPU's work first.
void release(void* address, compute::Placement placement) noexcept;
void synchronize_device() noexcept;

/// Locks ordinary host memory for direct copies. Returns false if the system will not.
[[nodiscard]] bool pin(void* address, std::size_t size) noexcept;
/// Waits for the GPU's work first.
void unpin(void* address) noexcept;

/// A stream that is not ordered with the default stream.
[[nodiscard]] Stream create_stream();
void destroy_stream(Stream stream) noexcept;
[[nodiscard]] bool is_idle(Stream stream);
void copy(void* to, const void* from, std::size_t size, Stream stream);
void fill(void* address, std::uint8_t byte, std::size_t size, Stream stream);

struct EventHandle {
  void* handle = nullptr;
};

[[nodiscard]] EventHandle create_event(bool timed);
void destroy_event(EventHandle event) noexcept;
void record(EventHandle event, Stream stream);
/// Records the work of all streams. Where the driver cannot, it waits for that work instead.
void record_all(EventHandle event);
[[nodiscard]] bool is_passed(EventHandle event);
void wait(Stream stream, EventHandle event);
[[nodiscard]] double seconds_between(EventHandle start, EventHandle end);

/// A kernel takes one struct of arguments, and its shared memory is all dynamic.
struct Launch {
  const char* name = nullptr;
  const void* entry = nullptr;  ///< From entry_point in intrinsics.cuh.
  unsigned threads = 0;
  std::size_t shared_memory = 0;
  /// It may start while the kernel before it still runs, as it calls await_previous_kernel.
  bool starts_early = false;
  /// It may have more blocks than run at once, which evens out items of unequal length.
  bool has_block_per_item = false;
};

struct Resources {
  unsigned registers = 0;
  std::size_t local_memory = 0;
  unsigned blocks_per_multiprocessor = 0;  ///< At least 1.
  double occupancy = 0;
  bool can_start_early = false;  ///< Whether await_previous_kernel works in this build of it.
};

/// Readies a kernel for launches of this shape.
[[nodiscard]] Resources prepare(const Launch& launch);

void launch(const Launch& launch, unsigned blocks, const void* args, Stream stream);

}  // namespace nearfield::gpu::platform
