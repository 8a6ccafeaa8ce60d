#include "backends/cpu/sketch.h"

#include <algorithm>
#include <mutex>

#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/sketch_batch.h"
#include "backends/cpu/tasks.h"
#include "compute/sketch_progress.h"

namespace nearfield::cpu {
namespace {

/// `rows` are numbered from the block's first.
void sketch_range(const compute::RowFormat& format, const compute::Block& block, Range rows,
                  compute::Context context) {
  const std::size_t bytes = compute::plane_bytes(format.dim);
  const Tasks tasks({.queries = rows.size(), .pair_cost = 8 * bytes + 256});
  const std::size_t scratch_size = kRoundedTogether * 2 * bytes;
  const compute::Workspace::Scope scope(context.workspace);
  const compute::Buffer scratch = context.workspace.take<float>(tasks.workers() * scratch_size);
  tasks.run(context.cancellation, [&](Range part, Range /*items*/, std::size_t worker) {
    const std::size_t first = rows.first + part.first;
    const RowRun run{.size = part.size(),
                     .vectors = block.vectors.address() + first * block.stride,
                     .stride = block.stride,
                     .norms = block.norms.address<float>() + first};
    best_kernels().sketch_rows(format, block.sketch.address<float>(), run,
                               SketchPlace::of(block, format.dim).after(first, bytes),
                               scratch.address<float>() + worker * scratch_size);
  });
}

std::uint32_t sketched_rows(const compute::Block& block) {
  return block.sketch_progress ? std::min<std::uint32_t>(block.sketch_progress->rows, block.rows)
                               : block.rows;
}

/// Extends a lazy sketch to the block's first `rows` rows. The caller holds its mutex.
void extend_sketch(const compute::RowFormat& format, const compute::Block& block,
                   std::uint32_t rows, compute::Context context) {
  if (const std::uint32_t done = block.sketch_progress->rows; done < rows) {
    sketch_range(format, block, {.first = done, .last = rows}, context);
    block.sketch_progress->rows = rows;
  }
}

void require_block_sketch(const compute::RowFormat& format, const compute::Block& block,
                          std::uint32_t rows, compute::Context context) {
  if (sketched_rows(block) < rows) {
    const std::scoped_lock lock(block.sketch_progress->mutex);
    extend_sketch(format, block, rows, context);
  }
}

}  // namespace

void sketch(const compute::SketchArgs& args, compute::Context context) {
  const compute::Block& block = *args.block;
  if (block.sketch_progress) {
    require_block_sketch(*args.format, block, block.rows, context);
  } else {
    sketch_range(*args.format, block, {.first = args.first, .last = block.rows}, context);
  }
}

void require_sketch(const compute::RowTable& table, std::uint32_t rows, compute::Context context) {
  for (const compute::Block& block : table.blocks()) {
    if (block.first_row < rows) {
      require_block_sketch(table.format(), block, std::min(block.rows, rows - block.first_row),
                           context);
    }
  }
}

std::uint32_t advance_sketch(const compute::RowTable& table, std::size_t pairs,
                             compute::Context context) {
  // Sketching a row takes three or four times as long as scanning it for one query. So a scan takes
  // up to half as long again, or a fraction of a millisecond longer, while the sketch lags.
  constexpr std::size_t kPairsPerRow = 8;
  constexpr std::size_t kLeastBytes = std::size_t{2} << 20;
  std::size_t budget = std::max(pairs / kPairsPerRow, kLeastBytes / table.format().row_bytes());
  for (const compute::Block& block : table.blocks()) {
    if (const std::uint32_t done = sketched_rows(block); done < block.rows) {
      if (const std::unique_lock lock(block.sketch_progress->mutex, std::try_to_lock); lock) {
        const auto more =
            static_cast<std::uint32_t>(std::min<std::size_t>(budget, block.rows - done));
        extend_sketch(table.format(), block, done + more, context);
        budget -= more;
      }
    }
    if (const std::uint32_t done = sketched_rows(block); done < block.rows) {
      return block.first_row + done;
    }
  }
  return table.rows();
}

}  // namespace nearfield::cpu
