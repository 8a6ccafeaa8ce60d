#include "backends/gpu/batch/phases.h"

#include <algorithm>
#include <cmath>

namespace nearfield::gpu {
namespace {

constexpr double kMostListed = 1 << 16;

/// How much denser each phase is than the last. A phase lists about k times its growth for each
/// query. Launches dominate the cost of a small batch, and listed candidates that of a large one.
std::uint32_t growth_for(const ScanView& scan) {
  if (scan.queries.count <= kTileQueries) {
    return scan.k <= 256 ? 16 : 7;
  }
  return scan.k <= 32 ? 8 : 4;
}

/// The first phase has at most `first_tiles`, and no phase grows by more than `most_growth`.
std::vector<Phase> plan_phases(std::uint32_t tiles, std::uint32_t first_tiles,
                               std::uint32_t most_growth) {
  std::vector<Phase> phases;
  std::uint32_t stride = 1;
  for (std::uint32_t seen = tiles; seen > first_tiles; seen = ceil_div(tiles, stride)) {
    const std::uint32_t growth = std::min(most_growth, ceil_div(seen, first_tiles));
    phases.push_back({stride, growth, seen - ceil_div(tiles, stride * growth)});
    stride *= growth;
  }
  phases.push_back({stride, 0, ceil_div(tiles, stride)});
  std::ranges::reverse(phases);
  return phases;
}

}  // namespace

double survivors_per_result(const TableView& table) {
  return std::exp(0.085 * std::sqrt(table.dim));
}

std::size_t capacity_for(const ScanView& scan, const Tuning& tuning, std::size_t spare,
                         bool by_sketch) {
  if (tuning.list_capacity != 0) {
    return tuning.list_capacity;
  }
  const double expected =
      scan.k * growth_for(scan) * (by_sketch ? survivors_per_result(scan.table) : 1);
  const auto wanted = static_cast<std::size_t>(
      std::min(std::max(static_cast<double>(spare), 3 * expected), kMostListed));
  return std::min<std::size_t>(wanted, by_sketch ? scan.table.tiles * kTileRows : scan.table.rows);
}

std::vector<Phase> usual_phases(const ScanView& scan, std::uint32_t capacity, bool by_sketch) {
  const std::uint32_t wanted =
      scan.queries.count <= kTileQueries ? 16 : ceil_div(2 * scan.k, kTileRows);
  const std::uint32_t fitting = by_sketch ? capacity / kTileRows : ceil_div(capacity, kTileRows);
  return plan_phases(scan.table.tiles, std::clamp(fitting, 1U, wanted), growth_for(scan));
}

}  // namespace nearfield::gpu
