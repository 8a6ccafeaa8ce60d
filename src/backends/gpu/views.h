// What kernels see of the compute layer's objects: plain addresses and counts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "compute/operations.h"
#include "nearfield/search.h"

namespace nearfield::gpu {

/// The GEMM kernels take rows in tiles of this many. A block's last tile may be partial.
inline constexpr std::uint32_t kTileRows = 256;

/// The element type with which kernels are instantiated for quantized rows of any kind.
enum class Code : std::int8_t {};
template <class Element>
inline constexpr bool kIsCode = std::is_same_v<Element, Code>;

/// Terms are summed in this type.
template <class Element>
using SumOf = std::conditional_t<kIsCode<Element>, std::int32_t, float>;

/// Returns `choose(element)`, for a value of the type that kernels read this storage as.
template <class Choose>
[[nodiscard]] auto for_element(Storage storage, Choose choose) {
  if (compute::is_compressed(storage)) {
    return choose(Code{});
  }
  return storage == Storage::kF16 ? choose(Half{}) : choose(float{});
}

/// As for_element, for a storage that is f32 or f16.
template <class Choose>
[[nodiscard]] auto for_float_element(Storage storage, Choose choose) {
  return storage == Storage::kF16 ? choose(Half{}) : choose(float{});
}

struct BlockView {
  const std::byte* vectors;
  const float* norms;
  std::size_t stride;
  std::uint32_t first_row;
  std::uint32_t rows;
  std::uint32_t first_tile;
  std::uint32_t index;
  /// The parts of the sketch, if there is one.
  std::byte* high;
  std::byte* low;
  compute::SketchFactors* factors;
};

struct TableView {
  BlockView first;          ///< Held by value, so that a table of one block costs no load.
  const BlockView* blocks;  ///< All the blocks, if there are several.
  std::uint32_t block_count;
  std::uint32_t rows;
  std::uint32_t tiles;
  std::uint32_t dim;
  std::uint32_t row_bytes;  ///< What may be read of each row, padding included.
  std::uint32_t alignment;  ///< The widest load that suits every row's start and end.
  Metric metric;
  Storage storage;
  compute::CodeView code;
  const float* centre;  ///< The sketch's; null if there is none.
  std::uint32_t plane_bytes;
  float error_unit;  ///< As SketchFactors::error_unit.

  [[nodiscard]] NEARFIELD_PORTABLE bool has_short_codes() const {
    return storage == Storage::kPq || storage == Storage::kBit;
  }
  /// The size of a row as the GEMM kernels read it, with codes expanded to int8.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t operand_bytes() const {
    return compute::is_compressed(storage) ? code.width : row_bytes;
  }

  [[nodiscard]] NEARFIELD_PORTABLE BlockView block_of_row(std::uint32_t row) const {
    return last_block_where([&](const BlockView& block) { return block.first_row <= row; });
  }
  [[nodiscard]] NEARFIELD_PORTABLE BlockView block_of_tile(std::uint32_t tile) const {
    return last_block_where([&](const BlockView& block) { return block.first_tile <= tile; });
  }

  template <class Condition>
  [[nodiscard]] NEARFIELD_PORTABLE BlockView last_block_where(Condition condition) const {
    if (block_count == 1) {
      return first;
    }
    std::uint32_t low = 0;
    for (std::uint32_t count = block_count; count > 1; count -= count / 2) {
      low += condition(blocks[low + count / 2]) ? count / 2 : 0;
    }
    return blocks[low];
  }
};

struct QueriesView {
  const float* vectors;
  const float* norms;
  const std::int32_t* own_status;
  const std::int32_t* call_status;  ///< May be null.
  std::uint32_t count;
  std::uint32_t stride;  ///< In floats.

  [[nodiscard]] NEARFIELD_PORTABLE const float* vector(std::uint32_t query) const {
    return vectors + std::size_t{query} * stride;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::int32_t status(std::uint32_t query) const {
    const std::int32_t own = own_status[query];
    return own == kOk && call_status != nullptr ? *call_status : own;
  }

  /// `size` of the queries, from `first` on.
  [[nodiscard]] QueriesView part(std::uint32_t first, std::uint32_t size) const {
    return {vector(first), norms + first, own_status + first, call_status, size, stride};
  }
};

struct ListsView {
  const std::uint64_t* offsets;  ///< Null if there are no lists.
  const std::uint64_t* ends;
  const std::uint32_t* rows;

  [[nodiscard]] NEARFIELD_PORTABLE bool holds(std::uint32_t query, std::uint32_t row) const {
    return offsets != nullptr && compute::is_listed(rows + offsets[query], rows + ends[query], row);
  }

  /// The lists from this query on.
  [[nodiscard]] ListsView from(std::uint32_t query) const {
    return offsets != nullptr ? ListsView{offsets + query, ends + query, rows} : *this;
  }
};

/// A scan for some queries, and where its results go.
struct ScanView {
  TableView table;
  QueriesView queries;
  const std::uint32_t* mask;  ///< May be null.
  ListsView allow;
  ListsView exclude;
  std::size_t positions;  ///< The most rows that one query looks at.
  float least_merit;
  std::uint32_t k;  ///< The result slots may number more; k is at most `positions`.
  compute::ResultSlots results;
  std::uint32_t lanes_per_row;
  std::uint32_t load_width;
  /// For a batch scan, optional: a number in device memory, from which on tiles have no eligible
  /// row and are skipped. If it is 0, the whole scan is skipped, and writes no result.
  const std::uint32_t* tile_limit = nullptr;

  [[nodiscard]] NEARFIELD_PORTABLE bool is_skipped() const {
    return tile_limit != nullptr && *tile_limit == 0;
  }

  /// The row that a query looks at in this position; kNoRow if it is past the end, repeated, or
  /// excluded by the mask.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t row_at(std::uint32_t query,
                                                        std::size_t position) const {
    if (position >= positions) {
      return compute::kNoRow;
    }
    auto row = static_cast<std::uint32_t>(position);
    if (allow.offsets != nullptr) {
      const std::uint64_t slot = allow.offsets[query] + position;
      if (slot >= allow.ends[query]) {
        return compute::kNoRow;
      }
      row = allow.rows[slot];
      if (row == compute::kNoRow || (position > 0 && allow.rows[slot - 1] == row)) {
        return compute::kNoRow;
      }
    }
    return compute::passes(mask, row) ? row : compute::kNoRow;
  }

  /// The key of a scored row; kNoKey if it does not beat `bound` or may not be a result.
  [[nodiscard]] NEARFIELD_PORTABLE compute::Key key_for(std::uint32_t query, std::uint32_t row,
                                                        float merit, compute::Key bound) const {
    const compute::Key key = compute::make_key(merit, row);
    const bool counts = row != compute::kNoRow && merit >= least_merit && key > bound;
    return counts && !exclude.holds(query, row) ? key : compute::kNoKey;
  }

  /// This scan, narrowed to `count` of its queries from `first` on.
  [[nodiscard]] ScanView part(std::uint32_t first, std::uint32_t count) const {
    ScanView scan = *this;
    scan.queries = queries.part(first, count);
    scan.allow = allow.from(first);
    scan.exclude = exclude.from(first);
    scan.results = results.from(first);
    return scan;
  }
};

}  // namespace nearfield::gpu
