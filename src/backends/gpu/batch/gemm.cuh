// The portable GEMM of queries and rows. A block works through patches of 128 queries by 128 rows,
// 64 bytes of each at a time, copying two steps ahead of the one that it multiplies. Each *crew* of
// 32 lanes (a warp, or half of a 64-lane one) takes 32 of the queries and 64 of the rows, on tensor
// cores where there are some for the type.
#pragma once

#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/batch/prefilter.h"

#if defined(NEARFIELD_TENSOR_CORES)
#include "backends/gpu/platform/cuda/tensor_cores.cuh"
#endif

namespace nearfield::gpu::gemm {

inline constexpr unsigned kThreads = 256;
inline constexpr unsigned kPatchRows = 128;
inline constexpr unsigned kPatchesPerTile = kTileRows / kPatchRows;
inline constexpr unsigned kStepPieces = 4;
inline constexpr unsigned kStepBytes = kStepPieces * kPieceBytes;
inline constexpr unsigned kStages = 3;
inline constexpr unsigned kCrewQueries = 32;
inline constexpr unsigned kCrewRows = 64;
static_assert(kPatchRows == kTileQueries, "one loop copies both");

/// One step of 128 rows or queries, swizzled so that eight rows' pieces fall in different banks.
struct Panel {
  Piece pieces[kPatchRows * kStepPieces];

  [[nodiscard]] NEARFIELD_DEVICE Piece& at(unsigned row, unsigned piece) {
    return pieces[row * kStepPieces + (piece ^ (row / 2 % kStepPieces))];
  }
};

struct Stage {
  Panel queries;
  Panel rows;
};

/// A crew's accumulators: for each 16 queries, in the layout that the epilogue takes.
template <class Element>
using Products = SumOf<Element>[kCrewQueries / 16][kCrewRows / 8][4];

NEARFIELD_DEVICE unsigned crew_query() { return thread_index() / 64 * kCrewQueries; }
NEARFIELD_DEVICE unsigned crew_row() { return thread_index() / 32 % 2 * kCrewRows; }

NEARFIELD_DEVICE Tile patch_of(const PrefilterArgs& args, unsigned patch) {
  Tile tile = tile_of(args, patch / kPatchesPerTile);
  tile.offset += patch % kPatchesPerTile * kPatchRows;
  return tile;
}

/// Copies the block's steps in order, running on from one patch into the next.
template <class Element>
class Loader {
 public:
  NEARFIELD_DEVICE Loader(const PrefilterArgs& args, Stage* stages)
      : args_(args), stages_(stages) {}

  NEARFIELD_DEVICE void load_next() {
    if (patch_ < args_.live_items() * kPatchesPerTile) {
      if (offset_ == 0) {
        find_sources();
      }
      copy_step(stages_[stage_]);
      offset_ += kStepBytes;
      if (offset_ >= args_.scan.table.operand_bytes()) {
        offset_ = 0;
        patch_ += grid_size();
      }
    }
    stage_ = (stage_ + 1) % kStages;
    commit_copies();
  }

 private:
  static constexpr unsigned kCopies = kPatchRows * kStepPieces / kThreads;

  [[nodiscard]] NEARFIELD_DEVICE static unsigned row_of(unsigned copy) {
    return (copy * kThreads + thread_index()) / kStepPieces;
  }

  /// The last row or query stands in for those past the end, whose products are never used.
  NEARFIELD_DEVICE void find_sources() {
    const Tile tile = patch_of(args_, patch_);
    NEARFIELD_UNROLL
    for (unsigned copy = 0; copy < kCopies; ++copy) {
      const auto row =
          lesser<std::size_t>(std::size_t{tile.offset} + row_of(copy), tile.block.rows - 1);
      const std::size_t query =
          lesser(tile.first_query + row_of(copy), args_.scan.queries.count - 1);
      rows_[copy] = kIsCode<Element> && args_.expanded != nullptr
                        ? args_.expanded_row(tile.index, row % kTileRows)
                        : tile.block.vectors + row * tile.block.stride;
      queries_[copy] = args_.operands + query * args_.operand_bytes;
    }
  }

  NEARFIELD_DEVICE void copy_step(Stage& stage) const {
    const TableView& table = args_.scan.table;
    const unsigned piece = thread_index() % kStepPieces;
    const std::uint32_t offset = offset_ + piece * kPieceBytes;
    const bool inside = offset < table.operand_bytes();
    NEARFIELD_UNROLL
    for (unsigned copy = 0; copy < kCopies; ++copy) {
      copy_async(&stage.queries.at(row_of(copy), piece), queries_[copy] + offset, true);
      const std::byte* from = rows_[copy] + (inside ? offset : 0);
      Piece* to = &stage.rows.at(row_of(copy), piece);
      if (kIsCode<Element> || table.alignment == kPieceBytes) {
        copy_async(to, from, inside);
      } else {
        *to = load_narrow(from, inside ? table.row_bytes - offset : 0, table.alignment);
      }
    }
  }

  const PrefilterArgs& args_;
  Stage* stages_;
  unsigned patch_ = block_index();
  std::uint32_t offset_ = 0;
  unsigned stage_ = 0;
  const std::byte* rows_[kCopies] = {};
  const std::byte* queries_[kCopies] = {};
};

/// A piece whose elements are converted once, to be multiplied with many others.
template <class Element>
class Unpacked {
 public:
  NEARFIELD_DEVICE void load(const Piece& piece) {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kTerms; ++i) {
      terms_[i] = term_of(piece, i);
    }
  }

  NEARFIELD_DEVICE void add_product(const Unpacked& other, SumOf<Element>& sum) const {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kTerms; ++i) {
      if constexpr (kIsCode<Element>) {
        sum = compute::add_product(terms_[i], other.terms_[i], sum);
      } else {
        sum += terms_[i] * other.terms_[i];
      }
    }
  }

 private:
  using Term = std::conditional_t<kIsCode<Element>, std::uint32_t, float>;
  static constexpr unsigned kTerms = kIsCode<Element> ? 4 : kPieceElements<Element>;

  NEARFIELD_DEVICE static Term term_of(const Piece& piece, unsigned index) {
    if constexpr (kIsCode<Element>) {
      return piece.words[index];
    } else {
      return element_of<Element>(piece, index);
    }
  }

  Term terms_[kTerms];
};

template <class Element>
NEARFIELD_DEVICE void multiply_by_lanes(Stage& stage, Products<Element>& products) {
  const unsigned first_query = crew_query() + thread_index() % 32 / 4;
  const unsigned first_row = crew_row() + thread_index() % 4 * 2;
  NEARFIELD_NO_UNROLL
  for (unsigned piece = 0; piece < kStepPieces; ++piece) {
    Unpacked<Element> queries[kCrewQueries / 8];
    NEARFIELD_UNROLL
    for (unsigned query = 0; query < kCrewQueries / 8; ++query) {
      queries[query].load(stage.queries.at(first_query + 8 * query, piece));
    }
    NEARFIELD_UNROLL
    for (unsigned row = 0; row < kCrewRows / 4; ++row) {
      Unpacked<Element> values;
      values.load(stage.rows.at(first_row + row / 2 * 8 + row % 2, piece));
      NEARFIELD_UNROLL
      for (unsigned query = 0; query < kCrewQueries / 8; ++query) {
        values.add_product(queries[query], products[query / 2][row / 2][query % 2 * 2 + row % 2]);
      }
    }
  }
}

#if defined(NEARFIELD_TENSOR_CORES)
template <class Element>
NEARFIELD_DEVICE void multiply(Stage& stage, Products<Element>& products) {
  if constexpr (kHasTensorCores<Element>) {
    const unsigned lane = lane_index();
    NEARFIELD_UNROLL
    for (unsigned piece = 0; piece < kStepPieces; piece += 2) {
      Piece queries[kCrewQueries / 16];
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kCrewQueries / 16; ++i) {
        queries[i] =
            load_matrices(&stage.queries.at(crew_query() + 16 * i + lane % 16, piece + lane / 16));
      }
      NEARFIELD_UNROLL
      for (unsigned column = 0; column < kCrewRows / 8; column += 2) {
        const Piece rows = load_matrices(
            &stage.rows.at(crew_row() + 8 * (column + lane / 16) + lane % 8, piece + lane / 8 % 2));
        NEARFIELD_UNROLL
        for (unsigned i = 0; i < kCrewQueries / 16; ++i) {
          multiply_add<Element>(products[i][column], queries[i], rows.words[0], rows.words[1]);
          multiply_add<Element>(products[i][column + 1], queries[i], rows.words[2], rows.words[3]);
        }
      }
    }
  } else {
    multiply_by_lanes<Element>(stage, products);
  }
}
#else
template <class Element>
NEARFIELD_DEVICE void multiply(Stage& stage, Products<Element>& products) {
  multiply_by_lanes<Element>(stage, products);
}
#endif

/// A block's way through its patches. Construct it once the operands are written.
template <class Element>
class Pipeline {
 public:
  NEARFIELD_DEVICE Pipeline(const PrefilterArgs& args, Stage* stages)
      : args_(args), stages_(stages), loader_(args, stages) {
    NEARFIELD_NO_UNROLL
    for (unsigned ahead = 0; ahead < kStages - 1; ++ahead) {
      loader_.load_next();
    }
  }

  /// Adds the products of the next patch, if this crew `has_queries`. The whole block calls it.
  NEARFIELD_DEVICE void multiply_patch(bool has_queries, Products<Element>& products) {
    for (std::uint32_t offset = 0; offset < args_.scan.table.operand_bytes();
         offset += kStepBytes) {
      wait_copies<kStages - 2>();
      sync_block();
      loader_.load_next();
      if (has_queries) {
        multiply<Element>(stages_[stage_], products);
      }
      stage_ = (stage_ + 1) % kStages;
    }
  }

 private:
  const PrefilterArgs& args_;
  Stage* stages_;
  Loader<Element> loader_;
  unsigned stage_ = 0;
};

}  // namespace nearfield::gpu::gemm
