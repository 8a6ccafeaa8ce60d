// What the kernels of a batch scan share. batch_scan.h tells how they work together.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"
#include "compute/estimate.h"

namespace nearfield::gpu {

/// The GEMM kernels take queries in tiles of this many.
inline constexpr std::uint32_t kTileQueries = 128;

/// A warp's epilogue takes this many queries at a time.
inline constexpr std::uint32_t kEpilogueQueries = 16;

/// The most queries in one launch, which keeps its items within 32 bits.
inline constexpr std::uint32_t kMostPartQueries = 64 * kTileQueries;

/// An *operand* is a query in the rows' type, scaled to this length, at which no element that
/// matters is subnormal as a Half. For codes it is a target's values.
inline constexpr float kOperandScale = 0x1p14F;
inline constexpr std::uint32_t kOperandAlignment = 128;

/// One pass of the prefilter: the tiles whose number is a multiple of `stride`, less those that
/// earlier phases took.
struct Phase {
  std::uint32_t stride;
  std::uint32_t growth;  ///< The previous stride divided by this one; 0 in the first phase.
  std::uint32_t tiles;
  std::uint32_t skipped = 0;  ///< The tiles done already, if the phase is launched in parts.

  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t tile(std::uint32_t index) const {
    index += skipped;
    return (growth == 0 ? index : index + index / (growth - 1) + 1) * stride;
  }
  /// How many of its `tiles` have a number below `limit`.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t tiles_below(std::uint32_t limit) const {
    const std::uint32_t multiples = ceil_div(limit, stride);
    const std::uint32_t own = multiples - (growth == 0 ? 0 : ceil_div(multiples, growth));
    const std::uint32_t left = own > skipped ? own - skipped : 0;
    return left < tiles ? left : tiles;
  }
};

struct alignas(8) QueryTerms {
  /// Estimates below the cut are dropped. Once the query is to be redone by a direct scan, the cut
  /// is NaN, which nothing reaches.
  float cut;
  float term;  ///< Estimator::query_term, or a target's scale.

  /// The terms of a query whose list the sketch has completed.
  [[nodiscard]] NEARFIELD_PORTABLE static QueryTerms closed() { return {NAN, -1}; }

  [[nodiscard]] NEARFIELD_PORTABLE bool is_closed() const { return term < 0; }
  [[nodiscard]] NEARFIELD_PORTABLE bool is_given_up() const {
    return !(cut >= -compute::kInfinity) && !is_closed();
  }
};

/// What the prefilter on sketches has found out for a query.
struct alignas(8) SketchOutcome {
  float least_merit;  ///< No result has less.
  bool is_complete;   ///< Whether the query's list has every row so far that may be a result.
};

/// Padded to a cache line, as atomics on one line are serialised.
struct alignas(128) ListSize {
  std::uint32_t keys;  ///< More than the capacity after an overflow.
};

struct PrefilterArgs {
  ScanView scan;
  compute::Estimator estimator;
  std::byte* operands;          ///< Followed by room for kEpilogueQueries more, which may be read.
  std::uint32_t operand_bytes;  ///< Per operand, padded with zeros to kOperandAlignment.
  QueryTerms* terms;
  compute::Key* lists;  ///< For each query, `capacity` keys whose merits are estimates.
  std::uint32_t capacity;
  ListSize* list_sizes;
  std::uint32_t* picked;  ///< The queries to redo by a direct scan.
  std::uint32_t* picked_count;
  /// Set if a row's norm is outside the estimator's range, so that every query is redone.
  std::uint32_t* distrust_all;
  Phase phase;
  std::byte* expanded;  ///< For short codes, the values of the phase's tiles. Else null.
  /// Both null unless the prefilter on sketches ran first. The flag tells whether it left any good
  /// query incomplete.
  SketchOutcome* outcomes = nullptr;
  std::uint32_t* has_open_queries = nullptr;

  /// Whether the prefilter on rows has nothing to do.
  [[nodiscard]] NEARFIELD_PORTABLE bool is_needless() const {
    return has_open_queries != nullptr && *has_open_queries == 0;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::byte* expanded_row(std::uint32_t tile_index,
                                                           std::uint32_t row) const {
    return expanded + (std::size_t{tile_index} * kTileRows + row) * scan.table.code.width;
  }
  [[nodiscard]] NEARFIELD_PORTABLE compute::Key* list(std::uint32_t query) const {
    return lists + std::size_t{query} * capacity;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t query_tiles() const {
    return ceil_div(scan.queries.count, kTileQueries);
  }
  /// The phase's pairs of a tile of rows and a tile of queries.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t items() const {
    return phase.tiles * query_tiles();
  }
  /// For kernels only: the phase's tiles, and its items, without those that the scan skips.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t live_tiles() const {
    return scan.tile_limit != nullptr ? phase.tiles_below(*scan.tile_limit) : phase.tiles;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t live_items() const {
    return live_tiles() * query_tiles();
  }
};

[[nodiscard]] inline compute::Estimator estimator_for(const TableView& table) {
  if (compute::is_compressed(table.storage)) {
    return compute::Estimator::for_codes(table.metric);
  }
  // Queries are rounded to 11 significant bits, and float32 rows are truncated to them.
  const float row_error = table.storage == Storage::kF32 ? 0x1p-10F : 0.0F;
  return {table.metric, table.dim, 0x1p-11F + row_error + 0x1p-20F, kOperandScale};
}

/// Calls `choose(element, scales_by_row)` with values whose types name the variant of a prefilter
/// kernel that `args` need.
template <class Choose>
[[nodiscard]] auto for_prefilter(const PrefilterArgs& args, Choose choose) {
  return for_element(args.scan.table.storage, [&](auto element) {
    if constexpr (!kIsCode<decltype(element)>) {
      if (args.estimator.scales_by_row()) {
        return choose(element, std::true_type{});
      }
    }
    return choose(element, std::false_type{});
  });
}

/// Makes the operands and the first cuts, and empties the lists that are not complete.
void start_prefilter(Launcher& launcher, const PrefilterArgs& args);

/// Fills `args.expanded`.
void expand_codes(Launcher& launcher, const PrefilterArgs& args);

/// Lists the phase's rows whose estimates reach their query's cut.
void prefilter_portably(Launcher& launcher, const PrefilterArgs& args);

/// Raises the cuts and shortens the lists, or marks a query to be redone.
void refine(Launcher& launcher, const PrefilterArgs& args);

/// Scores what is left in the lists directly and writes the results. Lists the queries that are to
/// be redone in `args.picked`.
void settle(Launcher& launcher, compute::Workspace& workspace, const PrefilterArgs& args);

inline constexpr unsigned kFewThreads = 128;
inline constexpr unsigned kManyThreads = 512;

/// The block size for a kernel that gives each query a block: small, so that more run at once,
/// unless a block has much to do or runs alone.
[[nodiscard]] inline unsigned threads_per_query(const Launcher& launcher, const ScanView& scan) {
  return scan.k > 256 || scan.queries.count <= launcher.capabilities().multiprocessors
             ? kManyThreads
             : kFewThreads;
}

}  // namespace nearfield::gpu
