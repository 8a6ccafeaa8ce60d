// Sketches rows. A warp takes one: a first pass finds its scale, and a second, from the cache,
// rounds it.
#include "backends/gpu/kernels/pieces.cuh"
#include "backends/gpu/sketch/sketch.h"
#include "backends/gpu/table.h"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 256;

struct SketchArgs {
  BlockView block;
  const float* centre;
  std::uint32_t first;
  std::uint32_t dim;
  bool is_cosine;
};

template <class Element>
NEARFIELD_DEVICE void sketch_row(const SketchArgs& args, std::size_t row) {
  using compute::SketchRounder;
  const BlockView& block = args.block;
  const auto* values = reinterpret_cast<const Element*>(block.vectors + row * block.stride);
  const float norm = args.is_cosine ? block.norms[row] : 1.0F;
  const auto residual = [&](std::size_t col) {
    return col < args.dim ? SketchRounder::residual(to_float(values[col]), norm, args.centre[col])
                          : 0.0F;
  };
  float largest = 0;
  for_lane_columns(args.dim, residual, [&](std::size_t /*col*/, float value) {
    largest = fmaxf(largest, fabsf(value));
  });
  largest = reduce_warp(largest, [](float left, float right) { return fmaxf(left, right); });

  SketchRounder rounder = SketchRounder::for_row(largest, norm, args.dim);
  const auto bits = [&](std::uint32_t col) {
    return col < args.dim ? rounder.round(residual(col)) : 128;
  };
  const std::uint32_t bytes = compute::plane_bytes(args.dim);
  for (std::uint32_t col = lane_index(); col < bytes; col += kWarpSize) {
    const std::uint32_t first = bits(col);
    const std::uint32_t second = bits(col + bytes);
    block.high[row * bytes + col] = SketchRounder::high_byte(first, second);
    block.low[row * bytes + col] = SketchRounder::low_byte(first, second);
  }
  rounder.coarse_squares = sum_warp(rounder.coarse_squares);
  rounder.fine_squares = sum_warp(rounder.fine_squares);
  rounder.coarse_error = sum_warp(rounder.coarse_error);
  rounder.fine_error = sum_warp(rounder.fine_error);
  if (lane_index() == 0) {
    block.factors[row] = rounder.factors(args.dim);
  }
}

template <class Element>
NEARFIELD_KERNEL(kThreads, 1)
void sketch_kernel(const NEARFIELD_ARGUMENTS SketchArgs args) {
  for (std::size_t row = args.first + global_index() / kWarpSize; row < args.block.rows;
       row += global_size() / kWarpSize) {
    sketch_row<Element>(args, row);
  }
}

}  // namespace

void sketch_rows(Launcher& launcher, const compute::SketchArgs& args) {
  const compute::RowFormat& format = *args.format;
  const void* entry = for_float_element(
      format.storage, [](auto element) { return entry_point<sketch_kernel<decltype(element)>>(); });
  launcher.run(
      {"sketch", entry, kThreads},
      ceil_div(args.block->rows - args.first, kThreads / launcher.capabilities().warp_size),
      SketchArgs{.block = view_of(*args.block, format.dim),
                 .centre = args.block->sketch.address<float>(),
                 .first = args.first,
                 .dim = format.dim,
                 .is_cosine = format.metric == Metric::kCosine});
}

}  // namespace nearfield::gpu
