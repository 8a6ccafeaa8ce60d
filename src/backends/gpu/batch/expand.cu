// Expands short codes (pq and bit) to the int8 values that the prefilter multiplies. A block takes
// a *strip* of 32 words of the values of a few tiles, and each of its threads keeps to one word. So
// rows are written in whole cache lines, and under pq each thread reads its own bank of shared
// memory.
#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/batch/prefilter.h"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 512;
constexpr unsigned kStripWords = 32;
constexpr unsigned kRowsPerPass = kThreads / kStripWords;
constexpr unsigned kRowsEach = kTileRows / kRowsPerPass;
/// The tiles per block: enough to amortise loading the centroids.
constexpr unsigned kBlockTiles = 4;

using Centroids = std::uint32_t[compute::kCentroids][kStripWords];

NEARFIELD_DEVICE unsigned own_column() { return thread_index() % kStripWords; }
NEARFIELD_DEVICE unsigned own_row(unsigned pass) {
  return pass * kRowsPerPass + thread_index() / kStripWords;
}

NEARFIELD_DEVICE void load_centroids(const compute::CodeView& code, std::uint32_t word,
                                     Centroids& centroids) {
  constexpr unsigned kPieceWords = kPieceBytes / sizeof(std::uint32_t);
  const auto* pieces = reinterpret_cast<const Piece*>(code.centroids(word));
  sync_block();
  NEARFIELD_UNROLL
  for (unsigned pass = 0; pass < compute::kCentroids / kPieceWords / kRowsPerPass; ++pass) {
    const Piece piece = pieces[own_row(pass)];
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kPieceWords; ++i) {
      centroids[own_row(pass) * kPieceWords + i][own_column()] = piece.words[i];
    }
  }
  sync_block();
}

/// Rows past the end of a table's block repeat its last row.
NEARFIELD_DEVICE void expand_tile(const PrefilterArgs& args, std::uint32_t index,
                                  std::uint32_t word, const Centroids& centroids) {
  const compute::CodeView& code = args.scan.table.code;
  const Tile tile = tile_at(args, index);
  const std::byte* source = tile.block.vectors + code.byte_of(word);
  std::byte bytes[kRowsEach];
  NEARFIELD_UNROLL
  for (unsigned pass = 0; pass < kRowsEach; ++pass) {
    const auto row =
        lesser<std::size_t>(std::size_t{tile.offset} + own_row(pass), tile.block.rows - 1);
    bytes[pass] = source[row * tile.block.stride];
  }
  auto* values = reinterpret_cast<std::uint32_t*>(args.expanded_row(index, 0)) + word;
  NEARFIELD_UNROLL
  for (unsigned pass = 0; pass < kRowsEach; ++pass) {
    values[own_row(pass) * code.words()] =
        code.kind == Storage::kPq ? centroids[static_cast<std::uint8_t>(bytes[pass])][own_column()]
                                  : compute::expand_bits(bytes[pass], word);
  }
}

NEARFIELD_PORTABLE std::uint32_t strip_count(const PrefilterArgs& args) {
  return ceil_div(args.scan.table.code.words(), kStripWords);
}
NEARFIELD_PORTABLE std::uint32_t item_count(const PrefilterArgs& args) {
  return ceil_div(args.phase.tiles, kBlockTiles) * strip_count(args);
}

NEARFIELD_KERNEL(kThreads, 2) void expand_kernel(const NEARFIELD_ARGUMENTS PrefilterArgs args) {
  const compute::CodeView& code = args.scan.table.code;
  auto& centroids = *shared_at<Centroids>(0);
  for (std::uint32_t item = block_index(); item < item_count(args); item += grid_size()) {
    const std::uint32_t word = item % strip_count(args) * kStripWords + own_column();
    if (code.kind == Storage::kPq) {
      load_centroids(code, lesser(word, code.words() - 1), centroids);
    }
    const std::uint32_t first = item / strip_count(args) * kBlockTiles;
    const std::uint32_t last = lesser(first + kBlockTiles, args.live_tiles());
    for (std::uint32_t index = first; index < last && word < code.words(); ++index) {
      expand_tile(args, index, word, centroids);
    }
  }
}

}  // namespace

void expand_codes(Launcher& launcher, const PrefilterArgs& args) {
  launcher.run({.name = "expand",
                .entry = entry_point<expand_kernel>(),
                .threads = kThreads,
                .shared_memory = sizeof(Centroids),
                .has_block_per_item = true},
               item_count(args), args);
}

}  // namespace nearfield::gpu
