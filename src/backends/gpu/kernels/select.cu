// Top-k over each row of a matrix of scores, which is read in place.
//
// A block takes one row and a split of its *runs*: the columns that a warp loads at once. A thread
// looks closer at its 16 scores only if their best reaches the selector's bound.
//
// With a few long rows, many blocks would each have to start a selection with no bound. So a first
// kernel takes the maximum of each *group* of runs. The best k scores lie in the k groups with the
// best maxima, and only those are read again.
#include <algorithm>
#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/pieces.cuh"
#include "backends/gpu/kernels/sort.h"
#include "backends/gpu/kernels/splits.cuh"

namespace nearfield::gpu {
namespace {

constexpr unsigned kMostThreads = 512;
constexpr unsigned kMaximaThreads = 256;
constexpr unsigned kLoads = 4;
constexpr unsigned kPerLoad = kPieceElements<float>;
constexpr unsigned kPerThread = kLoads * kPerLoad;
constexpr unsigned kRunLength = kWarpSize * kPerThread;

struct SelectArgs {
  Elements scores;
  compute::ResultSlots results;
  Splits splits;
  std::uint32_t k;
  std::uint32_t capacity;  ///< The selector's. A GroupList follows it in shared memory.
  float* maxima;           ///< Merits: `groups` for each row.
  std::uint32_t groups;
  std::uint32_t runs_per_group;  ///< 0 if every run is to be offered.
};

/// NaN and the worst infinity are absent.
NEARFIELD_DEVICE compute::Key key_of(float merit, std::uint32_t col) {
  return merit > -compute::kInfinity ? compute::make_key(merit, col) : compute::kNoKey;
}

/// One row of scores, read in runs. They start at column 0 or just before it, so as to be aligned.
class ScoreRow {
 public:
  NEARFIELD_DEVICE ScoreRow(const std::byte* first, std::ptrdiff_t stride, std::size_t cols,
                            bool lower_is_better)
      : first_(first),
        stride_(stride),
        start_(-static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(first) / 4 % kPerLoad)),
        cols_(static_cast<std::int64_t>(cols)),
        sign_(lower_is_better ? -1.0F : 1.0F) {}

  NEARFIELD_DEVICE ScoreRow(const SelectArgs& args, std::size_t row)
      : ScoreRow(args.scores.at(row, 0), args.scores.col_stride, args.scores.cols,
                 args.results.lower_is_better) {}

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t runs() const {
    return static_cast<std::uint32_t>(ceil_div<std::int64_t>(cols_ - start_, kRunLength));
  }

  /// The column of this lane's first score in a run.
  [[nodiscard]] NEARFIELD_DEVICE std::int64_t first_col(std::uint32_t run) const {
    return start_ + std::int64_t{run} * kRunLength + lane_index() * kPerLoad;
  }
  /// The distance in columns from this lane's first score to its score number `index`.
  [[nodiscard]] NEARFIELD_DEVICE static constexpr unsigned offset_of(unsigned index) {
    return index / kPerLoad * kPerLoad * kWarpSize + index % kPerLoad;
  }

  /// Columns outside the row get NaN.
  NEARFIELD_DEVICE void load(std::uint32_t run, float (&merits)[kPerThread]) const {
    const std::int64_t col = first_col(run);
    if (stride_ == sizeof(float) && col >= 0 && col + offset_of(kPerThread - 1) < cols_) {
      Piece pieces[kLoads];
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kLoads; ++i) {
        pieces[i] = load_streaming(first_ + (col + offset_of(i * kPerLoad)) * sizeof(float));
      }
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kPerThread; ++i) {
        merits[i] = sign_ * element_of<float>(pieces[i / kPerLoad], i % kPerLoad);
      }
      return;
    }
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kPerThread; ++i) {
      const std::int64_t at = col + offset_of(i);
      merits[i] = at >= 0 && at < cols_ ? sign_ * load_element<float>(first_ + at * stride_) : NAN;
    }
  }

  /// Offers the runs `run_at(0)` to `run_at(count - 1)`, a warp to each.
  template <class RunAt>
  NEARFIELD_DEVICE void offer(const Selector& selector, std::uint32_t count, RunAt run_at) const {
    for (std::uint32_t first = 0; first < count; first += warps_per_block()) {
      const std::uint32_t index = first + warp_index();
      const std::uint32_t run = index < count ? run_at(index) : runs();
      float merits[kPerThread];
      load(run, merits);
      const float least = compute::merit_of(selector.bound());
      std::uint32_t promising = 0;
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kPerThread; ++i) {
        promising |= merits[i] >= least ? 1U << i : 0;
      }
      const auto col = static_cast<std::uint32_t>(first_col(run));
      selector.offer(promising,
                     [&](unsigned i) { return key_of(pick(merits, i), col + offset_of(i)); });
    }
  }

 private:
  const std::byte* first_;
  std::ptrdiff_t stride_;
  std::int64_t start_;
  std::int64_t cols_;
  float sign_;
};

NEARFIELD_KERNEL(kMaximaThreads, 4) void maxima_kernel(const NEARFIELD_ARGUMENTS SelectArgs args) {
  for (std::size_t item = global_index() / kWarpSize; item < args.scores.rows * args.groups;
       item += global_size() / kWarpSize) {
    const ScoreRow row(args, item / args.groups);
    const auto first = static_cast<std::uint32_t>(item % args.groups * args.runs_per_group);
    float best = -compute::kInfinity;
    for (std::uint32_t run = first; run < first + args.runs_per_group; ++run) {
      float merits[kPerThread];
      row.load(run, merits);
      NEARFIELD_UNROLL
      for (const float merit : merits) {
        best = fmaxf(best, merit);  // fmaxf ignores NaN.
      }
    }
    best = reduce_warp(best, [](float left, float right) { return fmaxf(left, right); });
    if (lane_index() == 0) {
      args.maxima[item] = best;
    }
  }
}

/// The groups of one row that a split reads again.
struct GroupList {
  std::uint32_t size;
  std::uint32_t groups[Selector::with_slack(kMostSelected)];
};

/// Lists the groups that this split must read again. Leaves the selector empty, with a bound that k
/// scores of the row beat. The blocks of a row may keep different groups, but each keeps the best
/// k.
NEARFIELD_DEVICE void list_groups(const SelectArgs& args, const Selector& selector, std::size_t row,
                                  std::uint32_t split, std::uint32_t splits, GroupList& list) {
  const ScoreRow maxima(reinterpret_cast<const std::byte*>(args.maxima + row * args.groups),
                        sizeof(float), args.groups, false);
  if (thread_index() == 0) {
    list.size = 0;
  }
  maxima.offer(selector, maxima.runs(), [](std::uint32_t index) { return index; });
  selector.shrink(Selector::with_slack(args.k));
  for (std::uint32_t i = thread_index(); i < selector.size(); i += block_size()) {
    const std::uint32_t group = compute::row_of(selector.keys()[i]);
    if (group % splits == split) {
      list.groups[atomic_add(&list.size, 1)] = group;
    }
  }
  selector.reset(compute::floor_key(compute::merit_of(selector.bound())));
}

NEARFIELD_KERNEL(kMostThreads, 2) void select_kernel(const NEARFIELD_ARGUMENTS SelectArgs args) {
  const Selector selector(0, args.capacity, args.k);
  GroupList& list = *shared_at<GroupList>(Selector::bytes_for(args.capacity));
  const std::uint32_t splits = args.splits.count_for(args.scores.rows);
  for (std::size_t item = block_index(); item < args.scores.rows * splits; item += grid_size()) {
    const auto split = static_cast<std::uint32_t>(item % splits);
    selector.reset(compute::floor_key(-compute::kInfinity));
    const std::uint32_t length = args.runs_per_group;
    if (length != 0) {
      list_groups(args, selector, item / splits, split, splits, list);
    }
    const ScoreRow row(args, item / splits);
    row.offer(selector, length != 0 ? list.size * length : ceil_div(row.runs(), splits),
              [&](std::uint32_t index) {
                return length != 0 ? list.groups[index / length] * length + index % length
                                   : index * splits + split;
              });
    finish_splits(
        args.splits, splits, item, 1, args.k, [&](unsigned /*member*/) { return selector; },
        [&](unsigned /*member*/, const compute::Key* keys, std::uint32_t count) {
          write_results(args.results, item / splits, keys, count, 0);
        });
  }
}

struct KeysArgs {
  Elements scores;
  KeySlab slab;
  bool lower_is_better;
};

NEARFIELD_KERNEL(kMostThreads, 1) void make_keys_kernel(const NEARFIELD_ARGUMENTS KeysArgs args) {
  const KeySlab& slab = args.slab;
  for (std::size_t item = global_index(); item < slab.size(); item += global_size()) {
    const std::size_t list = item / slab.positions;
    const std::size_t position = item % slab.positions;
    const std::size_t col = slab.first_position + position;
    const auto score = load_element<float>(args.scores.at(slab.first_list + list, col));
    slab.at(list, position) =
        key_of(compute::flip_if(args.lower_is_better, score), static_cast<std::uint32_t>(col));
  }
}

void select_by_sorting(Launcher& launcher, compute::Workspace& workspace, const Elements& scores,
                       const compute::ResultSlots& results, std::size_t k) {
  sort_keys(
      launcher, workspace, {.lists = scores.rows, .positions = scores.cols, .k = k},
      [&](const KeySlab& slab) {
        launcher.run({"make_keys", entry_point<make_keys_kernel>(), kMostThreads},
                     ceil_div(slab.size(), kMostThreads),
                     KeysArgs{scores, slab, results.lower_is_better});
      },
      [&](const KeySlab& sorted) { write_sorted(launcher, sorted, results); });
}

/// The runs in a group; 0 where groups would save little, or take too much scratch.
std::size_t group_length(const Tuning& tuning, std::size_t rows, std::size_t runs, std::size_t k) {
  const std::size_t groups = std::min(runs, std::max(tuning.groups_per_row, 6 * k));
  const bool pays = runs >= std::max(8 * k, tuning.groups_per_row / 16);
  return pays && rows * groups * sizeof(float) <= tuning.scratch_bytes / 64 ? ceil_div(runs, groups)
                                                                            : 0;
}

}  // namespace

void select_columns(Launcher& launcher, compute::Workspace& workspace,
                    const compute::SelectArgs& args) {
  const Elements scores = args.scores.elements();
  const compute::ResultSlots results = args.results.slots(!args.largest);
  const auto k = static_cast<std::uint32_t>(std::min(results.width, scores.cols));
  if (k > kMostSelected) {
    select_by_sorting(launcher, workspace, scores, results, k);
    return;
  }
  const unsigned warp_size = launcher.capabilities().warp_size;
  const auto runs = ceil_div<std::size_t>(scores.cols + kPerLoad - 1, warp_size * kPerThread);
  const std::size_t runs_per_group = group_length(launcher.tuning(), scores.rows, runs, k);
  const std::size_t groups = runs_per_group != 0 ? ceil_div(runs, runs_per_group) : 0;
  const std::uint32_t capacity = Selector::capacity_for(k);
  // Short rows do better in small blocks, of which more run at once.
  const unsigned threads = scores.cols < (std::size_t{1} << 16) ? kMostRankSorted : kMostThreads;
  const Launch launch{"select", entry_point<select_kernel>(), threads,
                      Selector::bytes_for(capacity) + sizeof(GroupList)};
  // A split has two rounds or more, and a merge costs about as much as eight.
  const std::size_t rounds = (groups != 0 ? k * runs_per_group : runs) / (threads / warp_size);

  const compute::Workspace::Scope scope(workspace);
  const compute::Buffer maxima = workspace.take<float>(scores.rows * groups);
  const SplitPlan plan(launcher, workspace, launch, scores.rows, rounds < 8 ? 1 : rounds / 2, k);
  const SelectArgs select{.scores = scores,
                          .results = results,
                          .splits = plan.splits,
                          .k = k,
                          .capacity = capacity,
                          .maxima = maxima.address<float>(),
                          .groups = static_cast<std::uint32_t>(groups),
                          .runs_per_group = static_cast<std::uint32_t>(runs_per_group)};
  launcher.run({"group_maxima", entry_point<maxima_kernel>(), kMaximaThreads},
               ceil_div<std::size_t>(scores.rows * groups, kMaximaThreads / warp_size), select);
  launcher.run(launch, plan.blocks, select);
}

}  // namespace nearfield::gpu
