// The inner loops of the CPU back end. They alone are compiled for several instruction sets; the
// code that splits the work and ranks the results is ordinary C++ that calls them through a table.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/row_batch.h"
#include "backends/cpu/sketch_batch.h"
#include "base/half.h"
#include "compute/ranking.h"
#include "compute/row_table.h"
#include "nearfield/matrix_view.h"

namespace nearfield::cpu {

/// What compute::Encoding::check needs of a row.
struct Magnitude {
  double squares = 0;
  float largest = 0;
};

/// The GEMM multiplies a *tile* of rows by a *panel* of queries, both packed as float32.
struct ProductShape {
  std::size_t group_rows;     ///< A tile is a whole number of groups of this many rows.
  std::size_t panel_queries;  ///< Queries per panel, interleaved: all first elements, and so on.
  std::size_t depth_step;     ///< Both are padded with zeros to a multiple of this many elements.
  std::size_t tile_bytes;     ///< The largest tile that stays in a core's own cache.
};

inline constexpr std::size_t kMostTileRows = 192;
inline constexpr std::size_t kMostPanelQueries = 32;

/// An estimate is `product * query_term * row_scale + row_bias`. Arrays are aligned to kCacheLine.
struct Product {
  const float* tile;
  const float* row_scales;
  const float* row_biases;
  std::size_t rows;
  const float* panel;
  const float* query_terms;
  const float* next_panel;  ///< Prefetched meanwhile.
  std::size_t depth;        ///< The padded dimension.
  float* estimates;         ///< Out: `panel_queries` for each row of the tile, padding included.
  float* best;              ///< Out: each query's highest estimate.
};

static_assert(kMostTileRows <= SketchTile::kMostRows);

/// How many rows `sketch_rows` works on at once.
inline constexpr std::size_t kRoundedTogether = 4;

/// The rows in a tile of packed bits.
inline constexpr std::size_t kBitTileRows = 256;

/// Under Hamming, a query's packed bits: the one plane of its target.
[[nodiscard]] inline const std::byte* bits_of_target(const compute::RowFormat& format,
                                                     const float* target) noexcept {
  return reinterpret_cast<const std::byte*>(target + compute::kTermWords) +
         8 * format.padded_bytes();
}

struct Kernels {
  const char* target;  ///< Highway's name for the instruction set.
  ProductShape shape;

  /// Writes each row's direct merit, which depends on nothing but the row and the query; NaN for a
  /// bad row.
  void (*score)(const compute::RowFormat& format, const float* query, const RowBatch& rows,
                float* merits);
  /// Like `score`, with bit-identical results, for consecutive rows.
  void (*score_run)(const compute::RowFormat& format, const float* query, const RowRun& rows,
                    float* merits);

  /// Writes the product of each code's values with a target's.
  void (*multiply_codes)(const compute::CodeView& code, const float* target, const RowBatch& rows,
                         std::int32_t* products);

  /// Transposes from 1 to kBitTileRows rows of packed bits, each of `bytes`, into a tile of
  /// `2 * bytes * kBitTileRows`. The last row fills it up. Null without vector instructions.
  void (*pack_bits)(const RowBatch& rows, std::size_t bytes, std::uint8_t* tile);
  /// Lists the rows of such a tile whose distance, capped at 65535, is at most `most`, and returns
  /// how many there are.
  std::size_t (*sift_bits)(const std::uint8_t* tile, std::size_t bytes, const std::byte* query,
                           std::uint16_t most, std::uint32_t* positions);

  /// For `count` points of `dim` values, `pitch` bytes apart, writes the number of the first
  /// nearest centroid. `table` has minus half of each centroid's squared length, and then each
  /// one's first value, and so on.
  void (*assign)(const float* table, std::size_t dim, const std::int8_t* points, std::size_t pitch,
                 std::size_t count, std::uint8_t* nearest);

  /// Packs `rows` into a tile.
  void (*pack)(const compute::RowFormat& format, const RowBatch& rows, float* tile);
  void (*estimate)(const Product& product);

  /// Sketches any number of consecutive rows. `scratch` is aligned to kCacheLine, and has room for
  /// kRoundedTogether centres.
  void (*sketch_rows)(const compute::RowFormat& format, const float* centre, const RowRun& rows,
                      const SketchPlace& place, float* scratch);
  /// Rounds an encoded query to a target, whose integers go to `values`.
  SketchQuery (*round_query)(const compute::RowFormat& format, const float* centre,
                             const float* query, std::int8_t* values);

  /// Makes a key of each row's estimate, writes those that beat `bound`, and returns their count.
  std::size_t (*rank_sketches)(const SketchQuery& query, compute::Precision precision,
                               const SketchBatch& rows, compute::Key bound, compute::Key* keys);

  /// Writes the numbers of the rows that pass the test, and returns how many there are.
  std::size_t (*sift_batch)(const Sieve& sieve, compute::Precision precision,
                            const SketchBatch& rows, std::uint32_t* survivors);
  /// Like `sift_batch`, for consecutive rows of one block, the first of which is at `start`. The
  /// last few may pass untested.
  std::size_t (*sift_run)(const Sieve& sieve, compute::Precision precision,
                          const SketchPlace& start, Range rows, std::uint32_t* survivors);

  /// Packs the coarse sketches of `rows` into a tile.
  void (*pack_sketches)(const compute::RowFormat& format, const SketchBatch& rows,
                        SketchTile& tile);
  /// Applies SketchTile::kQueries tests to every row of a tile.
  void (*sift_tile)(const SketchTile& tile, const Sieve* sieves, TileSurvivors* survivors);

  /// Lists the positions at which `sign * value >= least`, and returns how many there are.
  std::size_t (*find)(const float* values, std::size_t count, float sign, float least,
                      std::uint32_t* positions);

  /// Loads every byte, and returns a digest so that the loads cannot be left out.
  std::uint32_t (*read)(const std::byte* bytes, std::size_t size);

  /// Converts adjacent elements, which need not be aligned, as load_float does.
  void (*widen)(DType dtype, const std::byte* elements, std::size_t count, float* out);
  /// Rounds finite values as to_half does.
  void (*narrow)(const float* values, std::size_t count, Half* out);
  /// Multiplies in float64 and rounds once. `out` may be `values`.
  void (*scale)(const float* values, std::size_t count, double factor, float* out);
  Magnitude (*measure)(const float* values, std::size_t count);
};

/// The kernels for the best instruction set that this processor has.
[[nodiscard]] const Kernels& best_kernels();

}  // namespace nearfield::cpu
