// The prefilter for sm_90a, on warpgroup matrix instructions (wgmma) fed by the tensor memory
// accelerator (TMA). Builds without that architecture leave this folder's sources out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/gpu/batch/sketch_prefilter.h"
#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu::hopper {

#if defined(NEARFIELD_HAS_HOPPER)
inline constexpr bool kIsBuilt = true;
#else
inline constexpr bool kIsBuilt = false;
#endif

/// The kernel takes this many bytes of each row and query at a time.
inline constexpr std::uint32_t kStepBytes = 128;

/// The warps that share a tile of queries.
inline constexpr std::uint32_t kConsumerWarps = kTileQueries / kEpilogueQueries;

/// A batch that does not fill a tile is spread over all consumer warps, so that they share the
/// epilogue's work.
[[nodiscard]] NEARFIELD_PORTABLE std::uint32_t queries_per_warp(const PrefilterArgs& args) {
  return args.query_tiles() == 1 ? ceil_div(args.scan.queries.count, kConsumerWarps)
                                 : kEpilogueQueries;
}

/// Describes a matrix to the TMA. Opaque.
struct alignas(128) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// A map for each block of a table, held as TableView holds the blocks.
struct RowMaps {
  TensorMap first;
  const TensorMap* all;
};

/// Returns whether the TMA can read the block.
[[nodiscard]] bool map_rows(const TableView& table, const BlockView& block, TensorMap& map);
[[nodiscard]] TensorMap map_expanded(const PrefilterArgs& args);
/// Maps the query operands. The map's box has `width` queries for each of `warps`, with zeros after
/// each warp's share.
[[nodiscard]] TensorMap map_operands(const PrefilterArgs& args, std::uint32_t width,
                                     std::uint32_t warps);

void prefilter(Launcher& launcher, const PrefilterArgs& args, const RowMaps& row_maps);

/// The kernels of the prefilter on sketches, by ascending tiles of queries. Some may need more
/// shared memory than there is.
[[nodiscard]] std::array<SketchKernel, 3> sketch_kernels(const TableView& table);

}  // namespace nearfield::gpu::hopper
