// The memory-bound scan: for a few queries, and for those that a batch scan or a walk gave up on.
//
// A block takes a group of one or four queries and a split of the rows. In each round every lane
// scores one row and offers it to the block's top-k selectors.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/rounds.cuh"
#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/kernels/splits.cuh"

namespace nearfield::gpu {
namespace {

constexpr unsigned kMostThreads = 512;
// Long rows are read fastest by half as many threads, each with this many pieces of a row in
// flight.
constexpr unsigned kDeep = 3;
// Longer queries are read from global memory.
constexpr std::size_t kMostStagedBytes = std::size_t{24} << 10;
// A single query from the host is passed in the kernel's arguments, since reading it over the bus
// takes microseconds.
constexpr std::uint32_t kMostCarriedFloats = 768;
// A split this small still hides the cost of merging it.
constexpr std::size_t kLeastSplitBytes = std::size_t{32} << 10;

struct DirectArgs {
  ScanView scan;
  Splits splits;
  const std::uint32_t* picked;
  const std::uint32_t* picked_count;
  std::uint32_t picked_before;  ///< The picked queries that earlier launches have taken.
  std::uint32_t capacity;
  bool stages_queries;
  bool carries_query;
  alignas(Piece) float query[kMostCarriedFloats];
};

/// How many queries the launch has: at most `scan.queries.count`, even if more are picked.
NEARFIELD_DEVICE std::uint32_t query_count(const DirectArgs& args) {
  if (args.picked == nullptr) {
    return args.scan.queries.count;
  }
  const std::uint32_t left = greater(*args.picked_count, args.picked_before) - args.picked_before;
  return lesser(left, args.scan.queries.count);
}

/// The queries that a block works on. A last group that is not full repeats its last query.
template <unsigned kQueries>
class Group {
 public:
  NEARFIELD_DEVICE Group(const DirectArgs& args, std::uint32_t group, std::uint32_t total)
      : args_(args), first_(group * kQueries), size_(lesser(kQueries, total - first_)) {}

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t query(unsigned member) const {
    const std::uint32_t index = first_ + lesser(member, size_ - 1);
    return args_.picked != nullptr ? args_.picked[index] : index;
  }
  [[nodiscard]] NEARFIELD_DEVICE bool has(unsigned member) const { return member < size_; }

  [[nodiscard]] NEARFIELD_DEVICE std::int32_t status(unsigned member) const {
    return args_.carries_query ? 0 : args_.scan.queries.status(query(member));
  }

  [[nodiscard]] NEARFIELD_DEVICE Selector selector(unsigned member) const {
    return {Rounds::kSharedBytes + member * Selector::bytes_for(args_.capacity), args_.capacity,
            args_.scan.k};
  }

  /// Copies a member's query to shared memory, if it fits. Returns where to read it after the next
  /// barrier.
  [[nodiscard]] NEARFIELD_DEVICE const float* stage(unsigned member) const {
    const QueriesView& queries = args_.scan.queries;
    const float* vector = queries.vector(query(member));
    if (!args_.stages_queries) {
      return vector;
    }
    float* staged =
        shared_at<float>(Rounds::kSharedBytes + kQueries * Selector::bytes_for(args_.capacity)) +
        member * queries.stride;
    const auto* pieces = reinterpret_cast<const Piece*>(args_.carries_query ? args_.query : vector);
    for (unsigned i = thread_index(); i < queries.stride / kPieceElements<float>;
         i += block_size()) {
      reinterpret_cast<Piece*>(staged)[i] = pieces[i];
    }
    return staged;
  }

 private:
  const DirectArgs& args_;
  std::uint32_t first_;
  std::uint32_t size_;
};

template <class Element, unsigned kQueries, unsigned kDepth>
NEARFIELD_KERNEL(kMostThreads, kQueries == 1 && kDepth == 1 ? 2 : 1)
void direct_scan_kernel(const NEARFIELD_ARGUMENTS DirectArgs args) {
  await_previous_kernel();
  const ScanView& scan = args.scan;
  const std::uint32_t total = query_count(args);
  if (total == 0) {
    return;
  }
  const std::uint32_t groups = ceil_div(total, kQueries);
  const std::uint32_t splits = args.splits.count_for(groups);
  for (std::uint32_t item = block_index(); item < groups * splits; item += grid_size()) {
    const Group<kQueries> group(args, item / splits, total);
    const float* vectors[kQueries];
    bool any_good = false;
    NEARFIELD_UNROLL
    for (unsigned member = 0; member < kQueries; ++member) {
      const bool good = group.has(member) && group.status(member) == kOk;
      vectors[member] = group.stage(member);
      group.selector(member).reset(good ? compute::kNoKey : ~compute::kNoKey);
      any_good = any_good || good;
    }

    const Rounds rounds{item % splits, splits,
                        splits > 1 ? args.splits.counters + item / splits : nullptr};
    rounds.run(any_good ? scan.positions : 0, scan.lanes_per_row, [&](std::size_t position) {
      const std::uint32_t row = scan.row_at(group.query(0), position);
      float merits[kQueries];
      score_rows<Element, kDepth>(scan, row, vectors, merits);
      NEARFIELD_UNROLL
      for (unsigned member = 0; member < kQueries; ++member) {
        const Selector selector = group.selector(member);
        selector.offer(scan.key_for(group.query(member), row, merits[member], selector.bound()));
      }
    });

    finish_splits(
        args.splits, splits, item, kQueries, scan.k,
        [&](unsigned member) { return group.selector(member); },
        [&](unsigned member, const compute::Key* keys, std::uint32_t count) {
          if (group.has(member)) {
            write_results(scan.results, group.query(member), keys, count, group.status(member));
          }
        });
  }
}

struct ReadArgs {
  ScanView scan;
  Counters* counters;
  std::uint32_t* sink;
};

template <unsigned kDepth>
NEARFIELD_KERNEL(kMostThreads, kDepth == 1 ? 2 : 1)
void read_kernel(const NEARFIELD_ARGUMENTS ReadArgs args) {
  const ScanView& scan = args.scan;
  std::uint32_t digest = 0;
  const auto digest_pieces = [&](std::uint32_t /*offset*/, const Piece(&pieces)[kRowsAtOnce]) {
    NEARFIELD_UNROLL
    for (const Piece& piece : pieces) {
      digest ^= piece.words[0] ^ piece.words[1] ^ piece.words[2] ^ piece.words[3];
    }
  };
  const Rounds rounds{block_index(), grid_size(), args.counters};
  rounds.run(scan.positions, scan.lanes_per_row, [&](std::size_t position) {
    const StoredRow stored = locate(scan.table, scan.row_at(0, position));
    for_team_rows(scan, stored.vector, [&](const TeamRows& rows, bool /*is_mine*/) {
      scan.load_width == kPieceBytes ? rows.read<true, kDepth>(scan, digest_pieces)
                                     : rows.read<false, 1>(scan, digest_pieces);
    });
    sync_block();
  });
  arrives_last(args.counters, grid_size());
  // Almost never true, but the compiler cannot know, and so must keep the loads.
  if (digest == 0x9E37'79B9) {
    *args.sink = digest;
  }
}

bool reads_deep(const ScanView& scan) {
  return scan.load_width == kPieceBytes &&
         scan.table.row_bytes > 2 * scan.lanes_per_row * kPieceBytes;
}

unsigned threads_for(unsigned block_size, bool deep) {
  return block_size != 0 ? block_size : kMostThreads / (deep ? 2 : 1);
}

template <class Element>
const void* direct_entry(std::uint32_t group_size, bool deep) {
  if (group_size > 1) {
    return entry_point<direct_scan_kernel<Element, kGroupSize, 1>>();
  }
  return deep ? entry_point<direct_scan_kernel<Element, 1, kDeep>>()
              : entry_point<direct_scan_kernel<Element, 1, 1>>();
}

std::size_t most_splits(const Launcher& launcher, const ScanView& scan) {
  const std::size_t least_rows = std::max<std::size_t>(launcher.capabilities().warp_size,
                                                       kLeastSplitBytes / scan.table.row_bytes);
  return std::max<std::size_t>(1, ceil_div(scan.positions, least_rows));
}

void launch_direct(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                   const DirectOptions& options, std::uint32_t picked_before) {
  const std::uint32_t group_size = direct_group_size(scan);
  const std::uint32_t capacity = Selector::capacity_for(scan.k);
  const std::size_t query_bytes = std::size_t{group_size} * scan.queries.stride * sizeof(float);
  const bool stages_queries = query_bytes <= kMostStagedBytes;
  const bool deep = group_size == 1 && reads_deep(scan);
  // Short lists are typical of reranking. Small blocks run more of them at once.
  const bool has_short_lists = scan.allow.offsets != nullptr && scan.positions <= kMostRankSorted &&
                               scan.queries.count > launcher.capabilities().multiprocessors;
  const Launch launch{
      .name = "direct_scan",
      .entry = for_element(
          scan.table.storage,
          [&](auto element) { return direct_entry<decltype(element)>(group_size, deep); }),
      .threads = has_short_lists ? kMostRankSorted : threads_for(options.block_size, deep),
      .shared_memory = Rounds::kSharedBytes + group_size * Selector::bytes_for(capacity) +
                       (stages_queries ? query_bytes : 0),
      .starts_early = options.picked != nullptr};

  const compute::Workspace::Scope scope(workspace);
  const SplitPlan plan(launcher, workspace, launch, ceil_div(scan.queries.count, group_size),
                       most_splits(launcher, scan), std::size_t{group_size} * scan.k);
  DirectArgs args{
      .scan = scan,
      .splits = plan.splits,
      .picked = options.picked != nullptr ? options.picked + picked_before : nullptr,
      .picked_count = options.picked_count,
      .picked_before = picked_before,
      .capacity = capacity,
      .stages_queries = stages_queries,
      .carries_query = options.host_query != nullptr && scan.queries.stride <= kMostCarriedFloats,
      .query = {}};
  if (args.carries_query) {
    std::copy_n(options.host_query, scan.queries.stride, args.query);
  }
  launcher.run(launch, plan.blocks, args);
}

}  // namespace

void scan_directly(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                   const DirectOptions& options) {
  for_each_launch(launcher, scan, [&](std::uint32_t first, std::uint32_t count) {
    // Picked queries keep the numbers that they have in the whole scan.
    const ScanView part = scan.part(options.picked != nullptr ? 0 : first, count);
    launch_direct(launcher, workspace, part, options, first);
  });
}

void read_rows(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
               unsigned block_size) {
  const compute::Workspace::Scope scope(workspace);
  const compute::Buffer sink = workspace.take<std::uint32_t>(1);
  const bool deep = reads_deep(scan);
  launcher.run({"read", deep ? entry_point<read_kernel<kDeep>>() : entry_point<read_kernel<1>>(),
                threads_for(block_size, deep), Rounds::kSharedBytes},
               most_splits(launcher, scan),
               ReadArgs{scan, launcher.counters(), sink.address<std::uint32_t>()});
}

}  // namespace nearfield::gpu
