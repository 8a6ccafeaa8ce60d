// The rates of Hopper were measured on an H100. The others are estimates from the peak rates that
// the vendors publish.
#include "backends/gpu/speeds.h"

#include <algorithm>

#include "backends/gpu/batch/gathered_scan.h"
#include "backends/gpu/graph/graph.h"

namespace nearfield::gpu {
namespace {

/// The bytes per second that one multiprocessor reads, if the memory keeps up.
constexpr double kMultiprocessorBytes = 23e9;
/// The share of the memory's peak bandwidth that a scan reaches.
constexpr double kBandwidthShare = 0.92;

/// The multiply-adds per second of one multiprocessor in a batch scan.
struct ProductRates {
  double f32;
  double narrow;  ///< For f16 rows and for codes.
};

ProductRates product_rates(const platform::Capabilities& gpu) {
  if (gpu.lacks_tensor_cores) {
    return {.f32 = 0.08e12, .narrow = 0.08e12};
  }
  switch (gpu.compute_capability) {
    case 75:  // Turing's tensor cores have no TF32.
      return {.f32 = 0.05e12, .narrow = 0.4e12};
    case 80:
      return {.f32 = 0.4e12, .narrow = 0.8e12};
    case 90:
      return {.f32 = 1.5e12, .narrow = 1.5e12};
    case 100:
    case 103:
      return {.f32 = 0.6e12, .narrow = 1.2e12};
    default:  // GeForce, Jetson and the data centre cards that share their chips.
      return {.f32 = 0.2e12, .narrow = 0.4e12};
  }
}

}  // namespace

compute::Speeds estimate_speeds(const platform::Capabilities& gpu) {
  const double multiprocessors = gpu.multiprocessors;
  double read_bytes = kMultiprocessorBytes * multiprocessors;
  if (gpu.memory_bandwidth > 0) {
    read_bytes = std::min(read_bytes, kBandwidthShare * gpu.memory_bandwidth);
  }
  const ProductRates rates = product_rates(gpu);
  return {.read_bytes = read_bytes,
          .product_terms = rates.narrow * multiprocessors,
          .walk_bytes = 13e9,
          .walks = 2.4 * read_bytes / kMultiprocessorBytes,
          .walk_delay = 25e-6,
          .masked_rows = 0.4e9 * multiprocessors,
          .widest_walk = kWidestWalk,
          .most_detours = kMostDetours,
          .f32_product_share = rates.f32 / rates.narrow,
          .gathered_bytes = kMostGatheredBytes};
}

}  // namespace nearfield::gpu
