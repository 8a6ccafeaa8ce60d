// The platform's host side, on the emulator: one GPU whose memory is the heap.
#include "backends/gpu/platform/runtime.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <vector>

#include "base/errors.h"
#include "base/process.h"
#include "emulator/chance.h"
#include "emulator/device.h"
#include "emulator/grid.h"
#include "emulator/streams.h"

namespace nearfield::gpu::platform {
namespace {

using emulator::Marks;

constexpr std::size_t kTotalMemory = std::size_t{2} << 30;
constexpr std::align_val_t kAlignment{256};

struct Gpu {
  std::mutex mutex;
  emulator::Streams streams;
  std::map<const std::byte*, std::size_t> allocations;
  std::size_t used_memory = 0;

  /// Whether an address is the GPU's own or pinned, rather than ordinary host memory.
  [[nodiscard]] bool can_reach(const void* address) const {
    const auto* byte = static_cast<const std::byte*>(address);
    const auto next = allocations.upper_bound(byte);
    return next != allocations.begin() && byte < std::prev(next)->first + std::prev(next)->second;
  }

  /// Answers a poll. Often the answer is "not yet", so that callers' other paths run too.
  [[nodiscard]] bool poll(const Marks& marks) {
    if (emulator::choose(3) == 0) {
      streams.reach(marks);
    }
    return std::ranges::all_of(marks, [](const auto& mark) { return mark->is_passed; });
  }
};

/// The GPU, for one thread until the end of the statement or scope.
class Locked {
 public:
  Gpu* operator->() const { return &gpu_; }

 private:
  Gpu& gpu_ = per_process<Gpu>();
  std::scoped_lock<std::mutex> lock_{gpu_.mutex};
};

Marks& marks_of(EventHandle event) { return *static_cast<Marks*>(event.handle); }

std::vector<std::byte> bytes_at(const void* address, std::size_t size) {
  const auto* first = static_cast<const std::byte*>(address);
  return {first, first + size};
}

}  // namespace

const char* name() noexcept { return "emulator"; }

int count_devices() { return 1; }

Capabilities capabilities(int /*ordinal*/) { return emulator::emulated_device(); }

DeviceInfo describe(int ordinal) {
  return {.name = concat("emulated GPU of ", capabilities(ordinal).warp_size, " lanes"),
          .backend = name(),
          .total_memory = kTotalMemory};
}

std::string missing_code(int /*ordinal*/) { return {}; }

int current_device() { return 0; }

bool has_context(int /*ordinal*/) noexcept { return true; }

std::optional<PreviousDevice> select_device(int /*ordinal*/) { return std::nullopt; }

void restore_device(PreviousDevice /*previous*/) noexcept {}

void check_device() {}

std::size_t free_memory() { return kTotalMemory - Locked()->used_memory; }

void* allocate(std::size_t size, compute::MemoryKind /*memory_kind*/) {
  const Locked gpu;
  if (size > kTotalMemory - gpu->used_memory) {
    throw DeviceFault(ErrorCode::kOutOfMemory, "the emulator could not allocate ", size, " bytes");
  }
  void* address = std::memset(::operator new(size, kAlignment), emulator::choose_poison(), size);
  gpu->allocations[static_cast<std::byte*>(address)] = size;
  gpu->used_memory += size;
  return address;
}

void release(void* address, compute::MemoryKind /*memory_kind*/) noexcept {
  synchronize_device();
  const Locked gpu;
  gpu->used_memory -= gpu->allocations.extract(static_cast<std::byte*>(address)).mapped();
  ::operator delete(address, kAlignment);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a faulty kernel then ends the run, with its message.
bool pin(void* /*address*/, std::size_t /*size*/) noexcept { return false; }

void unpin(void* /*address*/) noexcept {}

void synchronize_device() noexcept {
  const Locked gpu;
  gpu->streams.reach(gpu->streams.mark_all());
}

Stream create_stream() { return Locked()->streams.create(); }

// NOLINTNEXTLINE(bugprone-exception-escape): as above.
void destroy_stream(Stream stream) noexcept { Locked()->streams.destroy(stream); }

bool is_idle(Stream stream) {
  const Locked gpu;
  return gpu->poll(gpu->streams.mark(stream));
}

void copy(void* to, const void* from, std::size_t size, Stream stream) {
  const Locked gpu;
  // A driver is done with ordinary host memory by the time that the call returns.
  if (!gpu->can_reach(to)) {
    gpu->streams.reach(gpu->streams.mark(stream));
    std::memcpy(to, from, size);
  } else if (!gpu->can_reach(from)) {
    gpu->streams.enqueue(stream, [to, bytes = bytes_at(from, size)] {
      std::ranges::copy(bytes, static_cast<std::byte*>(to));
    });
  } else {
    gpu->streams.enqueue(stream, [=] { std::memcpy(to, from, size); });
  }
}

void fill(void* address, std::uint8_t byte, std::size_t size, Stream stream) {
  Locked()->streams.enqueue(stream, [=] { std::memset(address, byte, size); });
}

EventHandle create_event(bool /*timed*/) { return {new Marks}; }

void destroy_event(EventHandle event) noexcept { delete &marks_of(event); }

void record(EventHandle event, Stream stream) {
  const Locked gpu;
  marks_of(event) = gpu->streams.mark(stream);
}

void record_all(EventHandle event) {
  const Locked gpu;
  marks_of(event) = gpu->streams.mark_all();
}

bool is_passed(EventHandle event) { return Locked()->poll(marks_of(event)); }

void wait(Stream stream, EventHandle event) {
  const Locked gpu;
  emulator::Streams& streams = gpu->streams;
  streams.enqueue(stream, [&streams, marks = marks_of(event)] { streams.reach(marks); });
}

double seconds_between(EventHandle start, EventHandle end) {
  const Locked gpu;
  if (!marks_of(start).at(0)->is_passed || !marks_of(end).at(0)->is_passed) {
    fail(ErrorCode::kDeviceError, "the emulator cannot time events that it has not passed");
  }
  return std::chrono::duration<double>(marks_of(end)[0]->time - marks_of(start)[0]->time).count();
}

Resources prepare(const Launch& launch) {
  if (launch.shared_memory > capabilities(0).shared_memory) {
    fail(ErrorCode::kDeviceError, "the kernel ", launch.name, " asks for ", launch.shared_memory,
         " bytes of shared memory, which the emulated GPU does not have");
  }
  return {.registers = 1, .blocks_per_multiprocessor = 1, .occupancy = 1};
}

void launch(const Launch& launch, unsigned blocks, const void* args, Stream stream) {
  static_cast<void>(prepare(launch));
  const auto& kernel = *static_cast<const emulator::Kernel*>(launch.entry);
  const emulator::Grid grid{launch.name, blocks, launch.threads, launch.shared_memory};
  Locked()->streams.enqueue(stream, [&kernel, grid, bytes = bytes_at(args, kernel.args_size)] {
    emulator::run(kernel, grid, bytes.data());
  });
}

}  // namespace nearfield::gpu::platform
