// Runs a kernel on fibers, one for each thread of a block.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <source_location>

namespace nearfield::emulator {

/// What entry_point makes of a kernel.
struct Kernel {
  void (*run)(const void* args) = nullptr;
  std::size_t args_size = 0;
  unsigned warp_size = 0;
};

struct Grid {
  const char* name = "";
  unsigned blocks = 1;
  unsigned threads = 0;  ///< Per block: whole warps.
  std::size_t shared_memory = 0;
};

/// Runs the blocks one after another, in a random order. Throws kDeviceError, naming the places
/// in the source, if threads that must meet do not. For one thread at a time.
void run(const Kernel& kernel, const Grid& grid, const void* args);

// The rest is for the threads of a running kernel.

struct Position {
  unsigned thread = 0;
  unsigned block = 0;
  Grid grid{};
  std::byte* shared_memory = nullptr;
};

/// The position of the thread that is running.
inline Position position;

using Site = std::source_location;

/// Each of these waits until the whole block, or warp, has come to the same site.
bool meet_block(bool condition, Site site);
std::uint64_t vote(bool condition, Site site);
std::uint64_t read_lane(std::uint64_t value, unsigned lane, Site site);

/// What one lane shows to the others: room for its part of a matrix instruction's operands.
using Parcel = std::array<std::byte, 48>;

/// Returns the parcels of all lanes, which last until the warp next meets.
const Parcel* exchange(const void* value, std::size_t size, Site site);

/// Writes `value` only when await_writes covers the group that it is in.
void defer_write(void* to, const std::array<std::byte, 16>& value);
void close_write_group();
void await_writes(unsigned pending_groups);

}  // namespace nearfield::emulator
