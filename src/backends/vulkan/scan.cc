// The operations that pass over all rows or columns. These are cut into *slices*, and a workgroup
// selects the best of one slice for a group of queries.
#include <algorithm>
#include <bit>
#include <limits>

#include "backends/vulkan/operations.h"
#include "backends/vulkan/runs.h"
#include "backends/vulkan/views.h"

namespace nearfield::vulkan {
namespace {

/// What is to be ranked.
struct Work {
  std::size_t queries = 0;
  std::size_t positions = 0;
  std::size_t k = 0;
  bool shares_rows = false;  ///< Whether several queries may go into one workgroup.
  bool is_mostly_unwanted = false;
  std::size_t position_bytes = 0;
  /// The most loop iterations of a thread in a round: for its row, and then for each query.
  std::size_t row_turns = 0;
  std::size_t query_turns = 0;
};

class Slicing {
 public:
  Slicing(const Commands& commands, const Work& work)
      : work_(work),
        list_size_(std::min<std::size_t>(work.k, kTileKeys)),
        capacity_(std::min<std::size_t>(std::bit_ceil(2 * list_size_ + kGroupSize), kPoolKeys)) {
    for (const std::size_t targets : {8, 4}) {
      if (targets_ == 1 && work.shares_rows && 2 * work.queries > targets &&
          targets * capacity_ <= kPoolKeys && round_turns(targets) <= commands.most_turns()) {
        targets_ = targets;
      }
    }
    const std::size_t affordable = commands.most_turns() / round_turns(targets_);
    positions_ = kGroupSize * std::max<std::size_t>(std::min(rounds(commands), affordable), 1);
    list_size_ = std::min(list_size_, positions_);
  }

  [[nodiscard]] std::uint32_t targets() const { return static_cast<std::uint32_t>(targets_); }
  [[nodiscard]] RunShape shape() const {
    return {ceil_div(work_.positions, positions_), list_size_};
  }

  [[nodiscard]] SlicesView view(const RunsView& runs, std::size_t queries,
                                compute::Key floor) const {
    return {.runs = runs,
            .floor = floor,
            .positions = static_cast<uint>(work_.positions),
            .slice_positions = static_cast<uint>(positions_),
            .capacity = static_cast<uint>(capacity_),
            .query_groups = static_cast<uint>(ceil_div(queries, targets_))};
  }

 private:
  /// The loop iterations of a round that ends in a sort.
  [[nodiscard]] std::size_t round_turns(std::size_t targets) const {
    const std::size_t levels = std::bit_width(capacity_);
    const std::size_t sorting = levels * levels / 2 * (targets * capacity_ / kGroupSize / 2 + 3);
    return work_.row_turns + targets * work_.query_turns + sorting;
  }

  /// The rounds in a slice. Long slices need the least sorting, but there must be enough workgroups
  /// to fill the device.
  [[nodiscard]] std::size_t rounds(const Commands& commands) const {
    if (work_.k > kTileKeys) {
      return kTileKeys / kGroupSize;  // A slice keeps every key.
    }
    constexpr std::size_t kSlicesForFew = 32;
    // Groups of queries that read a slice at about the same time should find it in the cache.
    constexpr std::size_t kSharedSliceBytes = std::size_t{8} << 20;
    const std::size_t groups = commands.is_shaped_for_software() ? 16 : 4096;
    const std::size_t query_groups = ceil_div(work_.queries, targets_);
    std::size_t slices = ceil_div(groups, query_groups);
    if (work_.is_mostly_unwanted) {
      slices = std::max(slices, kSlicesForFew);
    } else if (work_.shares_rows && query_groups > 1) {
      slices = std::max(slices, work_.positions * work_.position_bytes / kSharedSliceBytes);
    }
    return ceil_div<std::size_t>(std::max(ceil_div(work_.positions, slices), 4 * list_size_),
                                 kGroupSize);
  }

  Work work_;
  std::size_t list_size_;
  std::size_t capacity_;
  std::size_t targets_ = 1;
  std::size_t positions_ = 0;
};

/// Finds the top k, taking the queries in parts. `select(slices, targets, first, part)` records the
/// shader for one part.
template <class Select>
void rank(Commands& commands, compute::Workspace& workspace, const Work& work,
          const QueriesView& queries, const compute::Results& results, bool lower_is_better,
          compute::Key floor, Select select) {
  if (work.k == 0) {
    publish(commands, {}, queries, results, lower_is_better);
    return;
  }
  const Slicing slicing(commands, work);
  std::size_t part =
      queries_per_part(commands, workspace, work.queries, slicing.shape().bytes_to_merge(work.k));
  part -= part > slicing.targets() && part < work.queries ? part % slicing.targets() : 0;
  for (std::size_t first = 0; first < work.queries; first += part) {
    const compute::Workspace::Scope scope(workspace);
    const QueriesView some = part_of(queries, first, std::min(part, work.queries - first));
    const RunsView runs = allocate_runs(commands, workspace, some.count, slicing.shape());
    select(slicing.view(runs, some.count, floor), slicing.targets(), first, some);
    publish(commands, merge(commands, workspace, runs, some, work.k), some, results.from(first),
            lower_is_better);
  }
}

std::size_t groups_in(const SlicesView& slices) {
  return std::size_t{slices.runs.lists} * slices.query_groups;
}

}  // namespace

void scan(Commands& commands, compute::Workspace& workspace, const compute::ScanArgs& args,
          const QueriesView& queries) {
  constexpr std::size_t kSearchTurns = 36;  // The most steps of a binary search.
  const compute::RowFormat& format = args.table->format();
  const std::size_t positions = args.allow ? args.allow.longest : args.table->rows();
  const Work work{.queries = queries.count,
                  .positions = positions,
                  .k = std::min(args.results.width, positions),
                  .shares_rows = !args.allow && queries.wanted == 0,
                  .is_mostly_unwanted = queries.wanted != 0,
                  .position_bytes = format.padded_bytes(),
                  .row_turns = usual_turns(commands, format) + kSearchTurns,
                  .query_turns = further_turns(format) + kSearchTurns};
  rank(commands, workspace, work, queries, args.results, compute::is_distance(format.metric),
       compute::floor_key(args.least_merit),
       [&](const SlicesView& slices, uint targets, std::size_t first, const QueriesView& part) {
         Specialization variant = for_scoring(format);
         variant.targets = targets;
         commands.run(
             shaders::scan, variant, groups_in(slices),
             ScanArguments{view_of(*args.table), part, part_of(filter_of(args), first), slices},
             slices.slice_positions * format.padded_bytes());
       });
}

void record(Commands& commands, compute::Workspace& workspace, const compute::ScanArgs& args) {
  scan(commands, workspace, args, bring_queries(commands, workspace, args));
}

void record(Commands& commands, compute::Workspace& workspace, const compute::SelectArgs& args) {
  const compute::Matrix& scores = args.scores;
  const Work work{.queries = scores.rows,
                  .positions = scores.cols,
                  .k = std::min(args.results.width, scores.cols)};
  rank(commands, workspace, work, {.count = static_cast<uint>(scores.rows)}, args.results,
       !args.largest, compute::floor_key(std::numeric_limits<float>::lowest()),
       [&](const SlicesView& slices, uint /*targets*/, std::size_t first, const QueriesView&) {
         SelectArguments arguments{view_of(scores), slices, static_cast<uint>(args.largest)};
         arguments.scores.data += static_cast<std::int64_t>(first) * scores.row_stride;
         commands.run(shaders::select, {}, groups_in(slices), arguments);
       });
}

void record(Commands& commands, compute::Workspace& workspace, const compute::ScoreArgs& args) {
  constexpr std::uint32_t kTargets = 4;
  const compute::RowFormat& format = args.table->format();
  Specialization variant = for_scoring(format);
  if (args.queries.count > 2 && (kTargets + 1) * further_turns(format) <= commands.most_turns()) {
    variant.targets = kTargets;
  }
  commands.run(shaders::score, variant,
               std::size_t{ceil_div(args.table->rows(), kGroupSize)} *
                   ceil_div(args.queries.count, variant.targets),
               ScoreArguments{view_of(*args.table),
                              bring_queries(commands, workspace,
                                            {.table = args.table, .queries = args.queries}),
                              address_of(args.scores)},
               kGroupSize * format.padded_bytes());
}

void record(Commands& commands, compute::Workspace& workspace, const compute::RowTable& table) {
  commands.run_threads(
      shaders::read, for_scoring(table.format()), table.rows(),
      ReadArguments{view_of(table), address_of(commands.scratch<uint>(workspace, 1))});
}

}  // namespace nearfield::vulkan
