// Small kernels, each with a switch that plants one bug: the emulator must pass the correct kernel
// under every seed, and catch the buggy one.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "backends/gpu/platform/intrinsics.cuh"
#include "emulator/chance.h"
#include "emulator/grid.h"
#include "support/errors.h"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 128;
constexpr unsigned kSeeds = 20;

using Values = std::vector<std::uint32_t>;

struct Args {
  const Piece* input;  ///< The first word of piece i is i.
  std::uint32_t* output;
  bool is_faulty;
};

/// Gives each thread the index of the one at the other end of the block.
void reverse_block(Args args) {
  auto* values = shared_at<std::uint32_t>(0);
  values[thread_index()] = thread_index();
  if (!args.is_faulty) {
    sync_block();
  }
  args.output[thread_index()] = values[kThreads - 1 - thread_index()];
}

/// Reverses the block twice, which needs a second barrier before the values are overwritten.
void reverse_block_twice(Args args) {
  auto* values = shared_at<std::uint32_t>(0);
  std::uint32_t value = thread_index();
  for (int round = 0; round < 2; ++round) {
    values[thread_index()] = value;
    sync_block();
    value = values[kThreads - 1 - thread_index()];
    if (!args.is_faulty) {
      sync_block();
    }
  }
  args.output[thread_index()] = value;
}

/// The bug assumes that the lanes of a warp run in lockstep.
void swap_neighbors(Args args) {
  auto* values = shared_at<std::uint32_t>(0);
  values[thread_index()] = thread_index() ^ 1U;
  if (!args.is_faulty) {
    sync_warp();
  }
  args.output[thread_index()] = values[thread_index() ^ 1U];
}

/// Finds each thread's index by counting the lanes before it. The bug is a 32-bit mask.
void count_earlier_lanes(Args args) {
  const LaneMask lanes = ballot(true);
  const auto narrow = static_cast<std::uint32_t>(lanes);
  args.output[thread_index()] =
      warp_index() * kWarpSize + lanes_before(args.is_faulty ? narrow : lanes);
}

/// The bug leaves the only group of copies pending.
void copy_through_shared_memory(Args args) {
  Piece* piece = shared_at<Piece>(0) + thread_index();
  copy_async(piece, reinterpret_cast<const std::byte*>(args.input + thread_index()), true);
  commit_copies();
  wait_copies<1>();
  if (!args.is_faulty) {
    wait_copies<0>();
  }
  args.output[thread_index()] = piece->words[0];
}

/// The bug assumes that shared memory starts as zeros.
void add_to_shared_memory(Args args) {
  std::uint32_t* sum = shared_at<std::uint32_t>(0) + thread_index();
  if (!args.is_faulty) {
    *sum = 0;
  }
  args.output[thread_index()] = atomic_add(sum, 1) + thread_index();
}

void barrier_in_a_branch(Args /*args*/) {
  if (warp_index() == 0) {
    sync_block();
  }
}

void shuffle_in_a_branch(Args /*args*/) {
  if (lane_index() < 8) {
    shuffle_xor(1.0F, 1);
  }
  sync_block();
}

template <auto kKernel>
Values output_of(bool is_faulty, std::size_t shared_memory = kThreads * sizeof(Piece)) {
  std::vector<Piece> input(kThreads);
  for (unsigned index = 0; index < kThreads; ++index) {
    input[index].words[0] = index;
  }
  Values output(kThreads);
  const Args args{input.data(), output.data(), is_faulty};
  emulator::run(*static_cast<const emulator::Kernel*>(entry_point<kKernel>()),
                {.name = "planted", .threads = kThreads, .shared_memory = shared_memory}, &args);
  return output;
}

/// Returns under how many seeds the buggy kernel is wrong. Checks that the correct one never is.
template <auto kKernel>
unsigned times_caught(bool is_reversed = false) {
  Values expected(kThreads);
  if (is_reversed) {
    std::iota(expected.rbegin(), expected.rend(), 0);
  } else {
    std::iota(expected.begin(), expected.end(), 0);
  }
  unsigned caught = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    emulator::reseed(seed);
    EXPECT_EQ(output_of<kKernel>(false), expected);
    caught += output_of<kKernel>(true) != expected ? 1 : 0;
  }
  return caught;
}

TEST(TheEmulator, CatchesAMissingBarrierBeforeARead) {
  EXPECT_EQ(times_caught<reverse_block>(true), kSeeds);
}

TEST(TheEmulator, CatchesAMissingBarrierBeforeAWrite) {
  EXPECT_EQ(times_caught<reverse_block_twice>(), kSeeds);
}

TEST(TheEmulator, CatchesAMissingWarpBarrier) { EXPECT_EQ(times_caught<swap_neighbors>(), kSeeds); }

TEST(TheEmulator, CatchesTheAssumptionOf32LanesAtWidth64) {
  EXPECT_EQ(times_caught<count_earlier_lanes>(), kWarpSize == 64 ? kSeeds : 0);
}

TEST(TheEmulator, CatchesACopyThatIsReadBeforeItsWait) {
  EXPECT_EQ(times_caught<copy_through_shared_memory>(), kSeeds);
}

TEST(TheEmulator, CatchesUninitialisedSharedMemory) {
  EXPECT_EQ(times_caught<add_to_shared_memory>(), kSeeds);
}

TEST(TheEmulator, NamesABarrierThatNotEveryWarpReaches) {
  EXPECT_ERROR(output_of<barrier_in_a_branch>(true), .code = ErrorCode::kDeviceError,
               .says = {"waits for its block at", "planted_test.cc", "has returned"});
}

TEST(TheEmulator, NamesAShuffleThatNotEveryLaneReaches) {
  EXPECT_ERROR(output_of<shuffle_in_a_branch>(true), .code = ErrorCode::kDeviceError,
               .says = {"waits for its warp at", "waits for its block at"});
}

#if defined(__SANITIZE_ADDRESS__)
TEST(TheEmulatorDeathTest, CatchesAWriteJustPastSharedMemory) {
  EXPECT_DEATH(output_of<reverse_block>(false, (kThreads - 1) * sizeof(std::uint32_t)),
               "heap-buffer-overflow");
}
#endif

}  // namespace
}  // namespace nearfield::gpu
