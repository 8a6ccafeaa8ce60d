#include "backends/vulkan/runs.h"

#include <algorithm>
#include <limits>

#include "base/errors.h"

namespace nearfield::vulkan {
namespace {

using compute::Key;

/// How many lists one step merges. Short lists gain from fewer steps, and long ones from fewer
/// binary searches for each key.
std::size_t fan_in_for(RunShape shape) {
  const std::size_t most = shape.size <= 64 ? 16 : 4;
  return ceil_div(shape.lists, ceil_div(shape.lists, most));
}

RunShape merged(RunShape shape, std::size_t k) {
  const std::size_t fan_in = fan_in_for(shape);
  return {ceil_div(shape.lists, fan_in), std::min(k, fan_in * shape.size)};
}

/// The size of each of the two buffers between which the merge steps alternate.
std::size_t most_merged_keys(RunShape shape, std::size_t k) {
  std::size_t most = 0;
  while (shape.lists > 1) {
    shape = merged(shape, k);
    most = std::max(most, shape.lists * shape.size);
  }
  return most;
}

}  // namespace

std::size_t RunShape::bytes_to_merge(std::size_t k) const {
  return (lists * size + 2 * most_merged_keys(*this, k)) * sizeof(Key);
}

RunShape tiles_of(std::size_t cols) {
  return {ceil_div<std::size_t>(cols, kTileKeys), std::min<std::size_t>(cols, kTileKeys)};
}

std::size_t queries_per_part(const Commands& commands, const compute::Workspace& workspace,
                             std::size_t queries, std::size_t bytes_each) {
  const std::size_t wanted = std::min(queries * bytes_each, commands.tuning().scratch_bytes);
  return std::max<std::size_t>(workspace.affordable(wanted) / std::max<std::size_t>(bytes_each, 1),
                               1);
}

RunsView allocate_runs(Commands& commands, compute::Workspace& workspace, std::size_t queries,
                       RunShape shape) {
  const std::size_t keys = queries * shape.lists * shape.size;
  // Shaders count keys in 32 bits, including the padding that a merge adds.
  if (keys > std::numeric_limits<uint>::max() / 4) {
    throw DeviceFault(ErrorCode::kOutOfMemory, keys, " keys are more than Vulkan can sort");
  }
  return {address_of(commands.scratch<Key>(workspace, keys)), static_cast<uint>(shape.lists),
          static_cast<uint>(shape.size)};
}

RunsView merge(Commands& commands, compute::Workspace& workspace, RunsView runs,
               const QueriesView& queries, std::size_t k) {
  const RunShape room{1, most_merged_keys({runs.lists, runs.size}, k)};
  Address spare = 0;
  for (bool is_first = true; runs.lists > 1; is_first = false) {
    const std::size_t fan_in = fan_in_for({runs.lists, runs.size});
    const auto [lists, size] = merged({runs.lists, runs.size}, k);
    const RunsView to{
        spare != 0 ? spare : allocate_runs(commands, workspace, queries.count, room).keys,
        static_cast<uint>(lists), static_cast<uint>(size)};
    commands.run_threads(shaders::merge, {}, queries.count * lists * fan_in * runs.size,
                         MergeArguments{.from = runs,
                                        .to = to,
                                        .wanted = queries.wanted,
                                        .count = queries.count,
                                        .fan_in = static_cast<uint>(fan_in)});
    spare = is_first ? 0 : runs.keys;
    runs = to;
  }
  return runs;
}

RunsView sort(Commands& commands, compute::Workspace& workspace, Address keys, std::size_t rows,
              std::size_t cols) {
  if (cols <= 1) {
    return {keys, 1, static_cast<uint>(cols)};
  }
  const RunsView runs = allocate_runs(commands, workspace, rows, tiles_of(cols));
  commands.run(shaders::sort, {}, rows * runs.lists,
               SortArguments{.keys = keys, .runs = runs, .cols = static_cast<uint>(cols)});
  return merge(commands, workspace, runs, {.count = static_cast<uint>(rows)}, cols);
}

void publish(Commands& commands, const RunsView& runs, const QueriesView& queries,
             const compute::Results& results, bool lower_is_better) {
  commands.run_threads(shaders::publish, {}, queries.count * results.width,
                       PublishArguments{.runs = runs,
                                        .queries = queries,
                                        .rows = address_of(results.rows),
                                        .scores = address_of(results.scores),
                                        .counts = address_of(results.counts),
                                        .status = address_of(results.status),
                                        .width = static_cast<uint>(results.width),
                                        .lower_is_better = static_cast<uint>(lower_is_better)});
}

}  // namespace nearfield::vulkan
