// Makes the sketch of a block's rows.
#include <cstddef>

#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/sketch_batch.h"
#include "backends/cpu/tasks.h"

namespace nearfield::cpu {

void sketch(const compute::SketchArgs& args, compute::Context context) {
  const compute::RowFormat& format = *args.format;
  const compute::Block& block = *args.block;
  const std::size_t bytes = compute::plane_bytes(format.dim);
  const Tasks tasks({.queries = block.rows - args.first, .pair_cost = 8 * bytes + 256});
  const std::size_t scratch_size = kRoundedTogether * 2 * bytes;
  const compute::Workspace::Scope scope(context.workspace);
  const compute::Buffer scratch = context.workspace.take<float>(tasks.workers() * scratch_size);
  tasks.run(context.cancellation, [&](Range rows, Range /*items*/, std::size_t worker) {
    const std::size_t first = args.first + rows.first;
    const RowRun run{.size = rows.size(),
                     .vectors = block.vectors.address() + first * block.stride,
                     .stride = block.stride,
                     .norms = block.norms.address<float>() + first};
    best_kernels().sketch_rows(format, block.sketch.address<float>(), run,
                               SketchPlace::of(block, format.dim).after(first, bytes),
                               scratch.address<float>() + worker * scratch_size);
  });
}

}  // namespace nearfield::cpu
