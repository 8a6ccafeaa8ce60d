// The epilogue of both prefilter kernels: turns the GEMM's products into estimates, and lists the
// few that reach their query's cut.
//
// Both kernels hold products in the tensor cores' accumulator layout. Within 32 lanes, lane i has
// two of 16 queries (i / 4 and eight more) and, of every eight rows, two (from i % 4 * 2). So of 32
// rows it has eight estimates a query: a *bundle*. Only a bundle's maximum is compared. The rare
// bundle that passes goes to a *sink*, which buffers its rows on their way to the candidate lists.
#pragma once

#include <cmath>
#include <cstdint>

#include "backends/gpu/batch/prefilter.h"
#include "backends/gpu/kernels/pieces.cuh"

namespace nearfield::gpu {

/// One item of the prefilter's work: a tile of rows and a tile of queries.
struct Tile {
  BlockView block;
  std::uint32_t offset;  ///< The position of its first row in the block.
  std::uint32_t index;   ///< Its position among the phase's tiles of rows.
  std::uint32_t first_query;

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t first_row() const {
    return block.first_row + offset;
  }
  [[nodiscard]] NEARFIELD_DEVICE bool has(std::uint32_t row) const {
    return offset < block.rows && row < block.rows - offset;
  }
};

NEARFIELD_DEVICE Tile tile_at(const PrefilterArgs& args, std::uint32_t index,
                              std::uint32_t first_query = 0) {
  const std::uint32_t tile = args.phase.tile(index);
  const BlockView block = args.scan.table.block_of_tile(tile);
  return {block, (tile - block.first_tile) * kTileRows, index, first_query};
}

NEARFIELD_DEVICE Tile tile_of(const PrefilterArgs& args, std::uint32_t item) {
  const std::uint32_t index = args.query_tiles() == 1 ? item : item / args.query_tiles();
  return tile_at(args, index, (item - index * args.query_tiles()) * kTileQueries);
}

/// What the epilogue needs of a row. It is loaded long before its use, to hide the latency.
struct RowFacts {
  float norm;
  float scale;  ///< For codes only.
  std::uint32_t mask_word;
  std::uint32_t row;
};

template <class Element>
NEARFIELD_DEVICE RowFacts row_facts(const PrefilterArgs& args, const Tile& tile, unsigned index) {
  RowFacts facts{NAN, 0, ~0U, tile.first_row() + index};
  if (tile.has(index)) {
    if constexpr (kIsCode<Element>) {
      const auto factors =
          reinterpret_cast<const compute::Factors*>(tile.block.norms)[tile.offset + index];
      facts.norm = factors.length;
      facts.scale = factors.scale;
    } else {
      facts.norm = tile.block.norms[tile.offset + index];
    }
    if (args.scan.mask != nullptr) {
      facts.mask_word = args.scan.mask[facts.row / 32];
    }
  }
  return facts;
}

/// A row's term in its estimates. NaN for a row that is absent, bad or masked, so that it reaches
/// no cut.
template <class Element>
NEARFIELD_DEVICE float row_term(const PrefilterArgs& args, const RowFacts& facts) {
  if (!(facts.norm >= 0) || (facts.mask_word >> (facts.row % 32) & 1) == 0) {
    return NAN;
  }
  if (kIsCode<Element>) {
    return args.estimator.code_term(facts.norm);
  }
  // Tensor cores add a subnormal Half with the precision of the smallest normal one.
  const bool subnormal =
      args.scan.table.storage == Storage::kF16 && facts.norm > 0 && facts.norm < 0x1p-14F;
  if (subnormal || !args.estimator.covers_row(facts.norm)) {
    *args.distrust_all = 1;
  }
  return args.estimator.row_term(facts.norm);
}

/// Where a row's term is kept, so that those of a bundle are adjacent.
NEARFIELD_DEVICE unsigned term_slot(unsigned row) {
  return (row & ~31U) | (row % 8 / 2 * 8) | (row % 32 / 8 * 2) | (row % 2);
}

/// The terms of kRows rows in term_slot order and, for codes, their scales after them.
template <class Element, unsigned kRows>
struct alignas(16) RowTerms {
  float values[(kIsCode<Element> ? 2 : 1) * kRows];

  NEARFIELD_DEVICE void set(const PrefilterArgs& args, unsigned row, const RowFacts& facts) {
    values[term_slot(row)] = row_term<Element>(args, facts);
    if constexpr (kIsCode<Element>) {
      values[kRows + term_slot(row)] = facts.scale;
    }
  }
};

struct QueryPair {
  std::uint32_t first;
  QueryTerms terms[2];
  bool has_second;  ///< Whether any lane's second query exists.
};

/// This lane's two of 16 queries from `first` on, of which only `width` may exist.
NEARFIELD_DEVICE QueryPair query_pair(const PrefilterArgs& args, std::uint32_t first,
                                      std::uint32_t width = kEpilogueQueries) {
  QueryPair pair{first + thread_index() % 32 / 4, {{NAN, 0}, {NAN, 0}}, width > 8};
  NEARFIELD_UNROLL
  for (unsigned i = 0; i < 2; ++i) {
    if (pair.first + 8 * i < lesser(first + width, args.scan.queries.count)) {
      pair.terms[i] = args.terms[pair.first + 8 * i];
    }
  }
  return pair;
}

struct alignas(16) Bundle {
  static constexpr unsigned kSize = 8;

  float estimates[kSize];
  std::uint32_t query;
  std::uint32_t first_row;
  float cut;

  /// Whether any estimate reaches the cut. fmaxf ignores NaN.
  [[nodiscard]] NEARFIELD_DEVICE bool passes() const {
    const float(&all)[kSize] = estimates;
    return fmaxf(fmaxf(fmaxf(all[0], all[1]), fmaxf(all[2], all[3])),
                 fmaxf(fmaxf(all[4], all[5]), fmaxf(all[6], all[7]))) >= cut;
  }
  /// A bit for each estimate that reaches the cut.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t passing() const {
    std::uint32_t bits = 0;
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kSize; ++i) {
      bits |= estimates[i] >= cut ? 1U << i : 0;
    }
    return bits;
  }
  [[nodiscard]] NEARFIELD_DEVICE compute::Key key(unsigned i) const {
    return compute::make_key(estimates[i], first_row + i / 2 * 8 + i % 2);
  }
};

/// The epilogue for the products of 16 queries and 8 x kColumns rows, whose terms start at
/// `first_term`. The whole warp calls it, and it calls `sink.take(bundle, passes)` in the whole
/// warp.
template <bool kScalesByRow, class Element, unsigned kColumns, unsigned kRows, class Sink>
NEARFIELD_DEVICE void run_epilogue(const SumOf<Element> (&products)[kColumns][4],
                                   const RowTerms<Element, kRows>& row_terms, unsigned first_term,
                                   const QueryPair& queries, std::uint32_t first_row, Sink& sink) {
  // Bundle n has the query n % 2, and rows from 32 x (n / 2).
  constexpr unsigned kBundles = kColumns / 2;
  const auto copy_products = [&](unsigned number, Bundle& bundle) {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < Bundle::kSize; ++i) {
      bundle.estimates[i] =
          // NOLINTNEXTLINE(bugprone-integer-division): they are indices.
          static_cast<float>(products[number / 2 * 4 + i / 2][number % 2 * 2 + i % 2]);
    }
  };
  const auto estimate = [&](unsigned number, Bundle& bundle) {
    const unsigned quarter = thread_index() % 4;
    const auto* own = reinterpret_cast<const Piece*>(row_terms.values + first_term +
                                                     number / 2 * 32 + 8 * quarter);
    if constexpr (kIsCode<Element>) {
      const Piece scales[2] = {own[kRows / 4], own[kRows / 4 + 1]};
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < Bundle::kSize; ++i) {
        bundle.estimates[i] *= element_of<float>(scales[i / 4], i % 4);
      }
    }
    const Piece terms[2] = {own[0], own[1]};
    const QueryTerms query = number % 2 == 0 ? queries.terms[0] : queries.terms[1];
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < Bundle::kSize; ++i) {
      float& value = bundle.estimates[i];
      const float term = element_of<float>(terms[i / 4], i % 4);
      value = kScalesByRow ? value * term : fmaf(value, query.term, term);
    }
    bundle.query = queries.first + number % 2 * 8;
    bundle.first_row = first_row + number / 2 * 32 + 2 * quarter;
    bundle.cut = query.cut;
  };

  std::uint32_t passing = 0;
  const auto look_at_every = [&](unsigned step) {
    NEARFIELD_UNROLL
    for (unsigned number = 0; number < kBundles; number += step) {
      Bundle bundle;
      copy_products(number, bundle);
      estimate(number, bundle);
      passing |= bundle.passes() ? 1U << number : 0;
    }
  };
  queries.has_second ? look_at_every(1) : look_at_every(2);
  // A separate loop, since inlining the sink for each bundle would overflow the instruction cache.
  for (; any_lane(passing != 0); passing &= passing - 1) {
    const unsigned chosen = first_lane(passing | 1U << (kBundles - 1));
    Bundle bundle;
    NEARFIELD_UNROLL
    for (unsigned number = 0; number < kBundles; ++number) {
      if (number == 0 || number == chosen) {  // Registers cannot be indexed.
        copy_products(number, bundle);
      }
    }
    estimate(chosen, bundle);
    sink.take(bundle, passing != 0);
  }
}

/// A sink that keeps bundles whole, and takes them apart when there is one for nearly every lane.
class BundleQueue {
 public:
  struct Memory {
    Bundle bundles[kWarpSize];
  };

  NEARFIELD_DEVICE BundleQueue(const PrefilterArgs& args, Memory& memory)
      : args_(args), memory_(memory) {}

  NEARFIELD_DEVICE void take(const Bundle& bundle, bool passes) {
    const LaneMask passing = ballot(passes);
    if (size_ + count_lanes(passing) > kWarpSize) [[unlikely]] {
      flush();
    }
    if (passes) {
      memory_.bundles[size_ + lanes_before(passing)] = bundle;
    }
    size_ += count_lanes(passing);
  }

  /// Empties the queue into the lists, a bundle to a lane.
  NEARFIELD_DEVICE void flush() {
    sync_warp();
    if (lane_index() < size_) {
      const Bundle& bundle = memory_.bundles[lane_index()];
      std::uint32_t passing = bundle.passing();
      compute::Key* list = args_.list(bundle.query);
      std::uint32_t slot = atomic_add(&args_.list_sizes[bundle.query].keys, count_lanes(passing));
      NEARFIELD_NO_UNROLL
      for (; passing != 0 && slot < args_.capacity; ++slot, passing &= passing - 1) {
        list[slot] = bundle.key(first_lane(passing));
      }
    }
    size_ = 0;
    sync_warp();
  }

 private:
  const PrefilterArgs& args_;
  Memory& memory_;
  unsigned size_ = 0;
};

}  // namespace nearfield::gpu
