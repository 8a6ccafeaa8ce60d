// The host side of a vendor's runtime. Each platform implements these functions once; nothing
// outside platform/ and batch/hopper/ names a vendor. Failures throw DeviceFault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "compute/buffer.h"
#include "nearfield/devices.h"
#include "nearfield/types.h"

namespace nearfield::gpu::platform {

/// The properties of a GPU that decide how kernels are launched.
struct Capabilities {
  Location location{};
  unsigned multiprocessors = 0;
  unsigned warp_size = 0;
  std::size_t shared_memory = 0;    ///< The most that a block can ask for.
  double memory_bandwidth = 0;      ///< The peak, in bytes a second; 0 if it is not known.
  int compute_capability = 0;       ///< NVIDIA's, such as 75 for 7.5; 0 for other vendors.
  bool lacks_tensor_cores = false;  ///< Also true if the build does not use them.
  bool has_unified_memory = false;
  bool has_watchdog = false;  ///< The driver kills a kernel that runs for some seconds.

  [[nodiscard]] bool is_hopper() const noexcept { return compute_capability == 90; }
};

/// The back end's name, with which the ids of its devices start.
[[nodiscard]] const char* name() noexcept;

/// The number of GPUs: at least one. Throws kDeviceError with the reason if there is none.
[[nodiscard]] int count_devices();

/// These three create no context on the GPU. `describe` leaves the id empty.
[[nodiscard]] Capabilities capabilities(int ordinal);
[[nodiscard]] DeviceInfo describe(int ordinal);
/// Why this build has no code for the GPU. Empty if it has, or if only check_device can tell.
[[nodiscard]] std::string missing_code(int ordinal);

/// The thread's current GPU, whichever library has set it; 0 if none has. Creates no context.
[[nodiscard]] int current_device();

/// Whether the process has a context on the GPU, and so may have work there. Creates none.
[[nodiscard]] bool has_context(int ordinal) noexcept;

/// A thread's earlier choice of GPU. Each platform uses the member that suits it.
struct PreviousDevice {
  void* context = nullptr;
  int ordinal = 0;
};

/// Makes a GPU the thread's current one, which all that follows acts on. Creates a context on that
/// GPU alone. Returns what restore_device must be given afterwards, if anything.
[[nodiscard]] std::optional<PreviousDevice> select_device(int ordinal);
void restore_device(PreviousDevice previous) noexcept;

/// Throws DeviceFault if the GPU has failed, and another kDeviceError if the driver finds no code
/// for it in this build.
void check_device();

[[nodiscard]] std::size_t free_memory();
[[nodiscard]] void* allocate(std::size_t size, compute::MemoryKind memory_kind);
/// Frees memory, after waiting for the GPU's work.
void release(void* address, compute::MemoryKind memory_kind) noexcept;
void synchronize_device() noexcept;

/// Page-locks ordinary host memory for direct copies. Returns false if the system refuses.
[[nodiscard]] bool pin(void* address, std::size_t size) noexcept;
/// Undoes pin, after waiting for the GPU's work.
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
  /// Programmatic dependent launch: the kernel may start while the one before it still runs. It
  /// must call await_previous_kernel.
  bool starts_early = false;
  /// The launch may have more blocks than run at once, which evens out items of unequal length.
  bool has_block_per_item = false;
};

struct Resources {
  unsigned registers = 0;
  std::size_t local_memory = 0;
  unsigned blocks_per_multiprocessor = 0;  ///< At least 1.
  double occupancy = 0;
  /// Whether await_previous_kernel works in this build of the kernel.
  bool can_start_early = false;
};

/// Readies a kernel for launches of this shape.
[[nodiscard]] Resources prepare(const Launch& launch);

void launch(const Launch& launch, unsigned blocks, const void* args, Stream stream);

}  // namespace nearfield::gpu::platform
