// A task transposes one tile of rows after another, and tests each against all of its queries. Only
// the rows that are near enough to be results go on to the scanner.
#include "backends/cpu/hamming_scan.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "backends/cpu/tasks.h"

namespace nearfield::cpu {
namespace {

/// So many queries share the cost of transposing a tile.
constexpr std::size_t kQueriesPerBitTile = 256;

void consider_bit_tile(Scanner& scanner, Range queries, const RowBatch& rows, std::uint8_t* tile) {
  const compute::RowFormat& format = scanner.table().format();
  const std::size_t bytes = format.padded_bytes();
  scanner.kernels().pack_bits(rows, bytes, tile);
  for (std::size_t query = queries.first; query < queries.last; ++query) {
    const float most = -scanner.least_merit(query);
    if (!scanner.is_searched(query) || most < 0) {
      continue;
    }
    std::array<std::uint32_t, kBitTileRows> positions;
    const std::size_t count = scanner.kernels().sift_bits(
        tile, bytes, bits_of_target(format, scanner.vector(query)),
        static_cast<std::uint16_t>(std::min<float>(most, UINT16_MAX)), positions.data());
    RowBatch survivors;
    for (const std::uint32_t position : std::span(positions).first(count)) {
      if (position < rows.size) {
        survivors.set(survivors.size++, rows, position);
      }
    }
    if (survivors.size > 0) {
      scanner.consider(query, survivors);
    }
  }
}

}  // namespace

bool bit_tiles_pay(const Scanner& scanner) noexcept {
  return scanner.table().format().metric == Metric::kHamming &&
         scanner.kernels().pack_bits != nullptr && scanner.query_count() >= 8 &&
         scanner.table().rows() >= 64 * scanner.k();
}

void scan_bit_tiles(Scanner& scanner, compute::Context context) {
  const compute::RowTable& table = scanner.table();
  const std::size_t bytes = table.format().padded_bytes();
  const Tasks tasks({.queries = scanner.query_count(),
                     .items = ceil_div(table.rows(), kBitTileRows),
                     .pair_cost = kBitTileRows * bytes / 8,
                     .sharing = kQueriesPerBitTile});
  const std::size_t tile_bytes = 2 * bytes * kBitTileRows;
  const compute::Buffer memory = context.workspace.take(tasks.workers() * tile_bytes);
  tasks.run(context.cancellation, [&](Range queries, Range tiles, std::size_t worker) {
    Range left{.first = tiles.first * kBitTileRows,
               .last = std::min<std::size_t>(tiles.last * kBitTileRows, table.rows())};
    while (left.size() > 0) {
      RowBatch rows;
      append_rows(table, scanner.mask(), left, kBitTileRows, rows);
      if (rows.size >= kBitTileRows / 4) {
        consider_bit_tile(scanner, queries, rows,
                          memory.address<std::uint8_t>() + worker * tile_bytes);
        continue;
      }
      for (std::size_t query = queries.first; query < queries.last && rows.size > 0; ++query) {
        if (scanner.is_searched(query)) {
          scanner.consider(query, rows);
        }
      }
    }
  });
}

}  // namespace nearfield::cpu
