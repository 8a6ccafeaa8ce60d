// What the kernels of a batch scan by sketches share. batch_scan.h tells how they work together.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/batch/prefilter.h"
#include "compute/sketch.h"

namespace nearfield::gpu {

/// The GEMM takes this many elements of each row and target at a time: a *chunk*.
inline constexpr std::uint32_t kChunkBytes = 128;

/// The queries in a tile of the portable kernel.
inline constexpr std::uint32_t kPortableSketchQueries = 32;

/// A listed row and its integer product with the target, held as a key holds a row and a merit.
NEARFIELD_PORTABLE compute::Key make_candidate(std::int32_t product, std::uint32_t row) {
  return compute::Key{static_cast<std::uint32_t>(product)} << 32 | ~row;
}
NEARFIELD_PORTABLE std::int32_t product_of(compute::Key candidate) {
  return static_cast<std::int32_t>(candidate >> 32);
}

/// A test that only rows without bounds pass.
NEARFIELD_PORTABLE compute::SketchCut closed_cut() { return {0, 0, -compute::kInfinity}; }

/// A candidate on its way to a query's list.
struct alignas(16) Listing {
  compute::Key candidate;
  std::uint32_t query;
};

struct SketchPrefilterArgs {
  /// Its lists hold candidates, and its `outcomes` are what these kernels work out.
  PrefilterArgs prefilter;
  std::byte* operands;  ///< The targets' integers, in the order of operand_slot.
  compute::SketchTarget* targets;
  compute::SketchCut* cuts;
  /// The blocks that share each row. Each holds other queries, and they work side by side.
  std::uint32_t sharing_blocks;
  bool streams_rows;  ///< If not, each strip is prefetched whole, and read through the cache.

  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t chunks() const {
    return sketch_chunks(prefilter.scan.table);
  }
  [[nodiscard]] NEARFIELD_PORTABLE static std::uint32_t sketch_chunks(const TableView& table) {
    return ceil_div(2 * table.plane_bytes, kChunkBytes);
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::byte* operand(std::uint32_t query) const {
    return operands + std::size_t{query} * chunks() * kChunkBytes;
  }

  /// Where an element goes in an operand. A lane loads 16 adjacent bytes of each plane, and feeds
  /// them to four matrix instructions as they lie, so it is the target that is permuted.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t operand_slot(std::uint32_t col) const {
    const std::uint32_t half = col >= prefilter.scan.table.plane_bytes ? 1 : 0;
    const std::uint32_t byte = col - half * prefilter.scan.table.plane_bytes;
    return byte / 64 * kChunkBytes + byte % 16 / 4 * 32 + half * 16 + byte % 64 / 16 * 4 + byte % 4;
  }
};

/// The shared memory of a block that holds so many queries.
inline std::size_t sketch_prefilter_bytes(const TableView& table, std::uint32_t queries,
                                          unsigned threads) {
  const std::size_t each =
      SketchPrefilterArgs::sketch_chunks(table) * kChunkBytes + sizeof(compute::SketchCut);
  return queries * each + 2 * threads * sizeof(Listing);
}

/// Makes the targets and the first cuts. `args.prefilter.phase` is the first phase.
void start_sketch_prefilter(Launcher& launcher, const SketchPrefilterArgs& args);

/// The kernel that lists the phase's rows which pass their query's cut, and the queries that each
/// of its blocks holds.
struct SketchKernel {
  Launch launch{};
  std::uint32_t queries = 0;
};
[[nodiscard]] SketchKernel portable_sketch_kernel(const TableView& table);

/// Raises the cuts and shortens the lists, or hands a query over to the rows' own prefilter.
void refine_by_sketch(Launcher& launcher, const SketchPrefilterArgs& args);

}  // namespace nearfield::gpu
