// The prefilter on sketches for Hopper. Four crews are a warpgroup, and multiply by wgmma with the
// rows in registers. While one warpgroup merges planes or runs its epilogue, another has the tensor
// cores.
#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/batch/hopper/instructions.cuh"
#include "backends/gpu/batch/sketch_prefilter.cuh"

namespace nearfield::gpu::hopper {
namespace {

/// A block has as many warpgroups as there are registers for.
template <unsigned kTile, unsigned kWarpgroups>
struct WarpgroupMultiplier {
  static constexpr unsigned kQueries = kTile;
  static constexpr unsigned kThreads = kWarpgroups * kWarpgroupSize;
  static constexpr unsigned kBlocks = 1;

  NEARFIELD_DEVICE static void publish_operands() { publish_shared_memory(); }

  NEARFIELD_DEVICE void multiply(Fragments rows, std::uint32_t chunk) {
    const std::uint64_t queries = describe_operand(operand_piece<kQueries>(chunk, 0, 0));
    pin(rows);
    open_multiplies();
    NEARFIELD_UNROLL
    for (unsigned step = 0; step < 4; ++step) {
      multiply_bytes(products, rows.steps[step], queries + 2 * step, chunk > 0 || step > 0);
    }
    commit_multiplies();
    wait_multiplies<0>();
    pin(rows);
  }

  /// Keeps the compiler from moving uses of the instructions' registers across this point.
  NEARFIELD_DEVICE void pin(Fragments& rows) {
    NEARFIELD_UNROLL
    for (unsigned index = 0; index < 16; ++index) {
      pin_register(rows.steps[index / 4].words[index % 4]);
    }
    NEARFIELD_UNROLL
    for (unsigned index = 0; index < kQueries / 2; ++index) {
      pin_register(products[index / 4][index % 4]);
    }
  }

  std::int32_t products[kQueries / 8][4] = {};
};

}  // namespace

std::array<SketchKernel, 3> sketch_kernels(const TableView& table) {
  return {sketch_kernel_with<WarpgroupMultiplier<64, 4>>(table),
          sketch_kernel_with<WarpgroupMultiplier<128, 3>>(table),
          sketch_kernel_with<WarpgroupMultiplier<256, 2>>(table)};
}

}  // namespace nearfield::gpu::hopper
