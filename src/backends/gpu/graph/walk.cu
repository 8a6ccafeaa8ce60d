// The operations that walk a graph, with a block for each target.
#include <algorithm>

#include "backends/gpu/graph/graph.h"
#include "backends/gpu/graph/sketch_ranker.cuh"
#include "backends/gpu/graph/triage.h"
#include "backends/gpu/graph/walker.cuh"
#include "backends/gpu/sketch/sketch.h"

namespace nearfield::gpu {
namespace {

using compute::Key;

template <bool kMultiWarp>
constexpr unsigned kThreads = kMultiWarp ? kMostWalkThreads : kWarpSize;
/// With more single-warp blocks than this on a multiprocessor, each would have too few registers
/// for its loads in flight.
template <bool kMultiWarp>
constexpr unsigned kLeastBlocks = kMultiWarp ? 1 : 28;

/// `picked` and `overflowed` are lists of queries, each preceded by its length.
struct WalkArgs {
  WalkPlan plan;
  const std::uint32_t* picked;  ///< Null for all queries.
  std::uint32_t* overflowed;    ///< Out. Null if no beam can overflow.
  bool all_are_good;            ///< Every status is kOk, which saves reading each over the bus.
  ItemRange items{};
};

template <class Ranking, bool kMultiWarp, unsigned kBlocks = kLeastBlocks<kMultiWarp>>
NEARFIELD_KERNEL(kThreads<kMultiWarp>, kBlocks)
void walk_kernel(const NEARFIELD_ARGUMENTS WalkArgs args) {
  const ScanView& scan = args.plan.ranker.scan;
  Walker<Ranking, kMultiWarp> walker(args.plan);
  const auto most = static_cast<std::uint32_t>(args.items.end);
  const std::uint32_t end = args.picked != nullptr ? lesser(args.picked[0], most) : most;
  for (auto item = static_cast<std::uint32_t>(args.items.first) + block_index(); item < end;
       item += grid_size()) {
    const std::uint32_t query = args.picked != nullptr ? args.picked[1 + item] : item;
    const std::int32_t status = args.all_are_good ? kOk : scan.queries.status(query);
    if (status == kOk) {
      walker.ranker().aim_at_query(query);
      walker.walk(query, 0, 1);
      walker.add_unlinked();
    }
    if (!walker.is_leader()) {
      continue;
    }
    const Key floor = status == kOk ? compute::floor_key(scan.least_merit) : ~compute::kNoKey;
    const std::size_t count = walker.beam().write_best(
        scan.results.width, floor,
        [&](std::size_t rank, Key key) { scan.results.write(query, rank, key); });
    if (lane_index() == 0) {
      scan.results.write_summary(query, count, status);
      if (status == kOk && walker.has_given_up()) {
        args.overflowed[1 + atomic_add(args.overflowed, 1)] = query;
      }
    }
  }
}

struct ProbeArgs {
  WalkPlan plan;
  std::uint32_t layer;
  std::uint32_t lowest_guide;
  const std::uint32_t* rows;
  Key* found;
  std::uint32_t width;
  ItemRange items{};
};

template <class Element, bool kMultiWarp>
NEARFIELD_KERNEL(kThreads<kMultiWarp>, kLeastBlocks<kMultiWarp>)
void probe_kernel(const NEARFIELD_ARGUMENTS ProbeArgs args) {
  Walker<Ranker<Element>, kMultiWarp> walker(args.plan);
  for (std::size_t item = args.items.first + block_index(); item < args.items.end;
       item += grid_size()) {
    walker.ranker().aim_at_row(args.rows[item]);
    walker.walk(0, args.layer, args.lowest_guide);
    if (walker.is_leader()) {
      walker.beam().write_best(args.width, compute::kNoKey, [&](std::size_t rank, Key key) {
        args.found[item * args.width + rank] = key;
      });
    }
  }
}

struct Entries {
  const void* walk;
  const void* probe;
};

template <class Element, bool kMultiWarp>
Entries entries() {
  return {entry_point<walk_kernel<Ranker<Element>, kMultiWarp>>(),
          entry_point<probe_kernel<Element, kMultiWarp>>()};
}

Entries entries_for(const WalkPlan& plan) {
  return for_element(plan.ranker.scan.table.storage, [&](auto element) {
    using Element = decltype(element);
    return plan.warp_bits > 0 ? entries<Element, true>() : entries<Element, false>();
  });
}

/// A sketch's loads are only in flight together if there are registers for them all, which leaves
/// room for fewer walks at once. On an H100 that is much the better trade.
template <class Element>
const void* sketch_walk_entry(const WalkPlan& plan) {
  if (plan.warp_bits > 0) {
    return entry_point<walk_kernel<SketchRanker<Element, 3>, true>>();
  }
  return plan.ranker.scan.table.plane_bytes > kQuadBytes
             ? entry_point<walk_kernel<SketchRanker<Element, 3>, false, 16>>()
             : entry_point<walk_kernel<SketchRanker<Element, 1>, false, 20>>();
}

const void* walk_entry(const WalkPlan& plan) {
  if (!plan.ranker.uses_sketch) {
    return entries_for(plan).walk;
  }
  return for_float_element(plan.ranker.scan.table.storage, [&](auto element) {
    return sketch_walk_entry<decltype(element)>(plan);
  });
}

/// About the most rows that one walk scores: the neighbours of every row that its beam has room
/// for, and the rows that are not linked yet.
std::size_t most_rows_scored(const WalkPlan& plan) {
  const std::size_t unlinked = plan.ranker.scan.table.rows - plan.graph.rows;
  return (std::size_t{plan.room} + compute::kGuideWidth) * 2 * plan.graph.m + unlinked;
}

/// Walks differ in length, so each gets its own block where possible, and the GPU starts one as
/// soon as another ends.
template <class Args>
void run_walks(Launcher& launcher, compute::Workspace& workspace, const Launch& launch,
               std::size_t walks, Args args) {
  const WalkPlan& plan = args.plan;
  std::size_t blocks = walks;
  const compute::Buffer targets = args.plan.ranker.reserve(launcher, workspace, launch, blocks);
  const std::size_t per_launch =
      launcher.limit().scoring(walks, plan.ranker.scan.table, most_rows_scored(plan));
  launcher.run_in_parts(launch, walks, per_launch, blocks, args);
}

/// The ineligible rows for which a beam is likely to need room. More room means fewer walks at
/// once.
std::uint32_t likely_detours(const compute::WalkArgs& args, double share) {
  const compute::ScanArgs& scan = args.scan;
  // A filter that is uncorrelated with the query leaves about ef / share rows in the beam.
  const double detours = scan.mask || scan.allow ? 3.0 * args.ef / std::max(share, 1e-6)
                                                 : static_cast<double>(scan.exclude.longest);
  return static_cast<std::uint32_t>(std::min<double>(detours, kMostDetours));
}

/// Walks for the picked queries, or all if `picked` is empty. Returns the list of those whose beams
/// overflowed, or an empty buffer if none could.
compute::Buffer walk_queries(Launcher& launcher, compute::Workspace& workspace,
                             const compute::WalkArgs& args, std::uint32_t detours,
                             const compute::Buffer& picked) {
  const ScanView scan = view_of(args.scan);
  RankerView ranker = RankerView::for_queries(scan);
  ranker.uses_sketch = has_usable_sketch(scan.table) && scan.k > 0;
  // Only finalists need the query itself, so it is left where it is, unless that is on the host.
  ranker.stages_query = !ranker.uses_sketch || args.scan.queries.vectors.host() != nullptr;
  const std::uint32_t ef =
      ranker.uses_sketch ? compute::SketchWalk::width(args.ef, scan.k) : args.ef;
  const WalkPlan plan = plan_walks(launcher.capabilities(), ranker, *args.graph,
                                   {.walks = scan.queries.count,
                                    .ef = ef,
                                    .detours = std::min(detours, args.graph->shape.rows)});
  compute::Buffer overflowed;
  const std::size_t ineligible =
      args.scan.mask || args.scan.allow ? args.graph->shape.rows : args.scan.exclude.longest;
  if (plan.room < ef + ineligible) {
    overflowed = workspace.take<std::uint32_t>(scan.queries.count + 1);
    platform::fill(overflowed.address(), 0, sizeof(std::uint32_t), launcher.stream());
  }
  const Launch launch{.name = "walk",
                      .entry = walk_entry(plan),
                      .threads = plan.threads(launcher.capabilities()),
                      .shared_memory = plan.shared_bytes(),
                      .has_block_per_item = !picked || detours < kMostDetours};
  run_walks(launcher, workspace, launch, scan.queries.count,
            WalkArgs{.plan = plan,
                     .picked = picked.address<std::uint32_t>(),
                     .overflowed = overflowed.address<std::uint32_t>(),
                     .all_are_good = are_checked_by_host(args.scan)});
  return overflowed;
}

}  // namespace

void walk_graph(Launcher& launcher, compute::Workspace& workspace, const compute::WalkArgs& args) {
  const compute::Workspace::Scope scope(workspace);
  Triage triage(launcher, workspace, args);
  std::uint32_t detours = likely_detours(args, triage.first_share());
  compute::Buffer left = walk_queries(launcher, workspace, args, detours, triage.first_list());
  if (triage.has_sparse_walk()) {
    triage.add_for_sparse_walk(left);
    detours = likely_detours(args, args.least_share);
    left = walk_queries(launcher, workspace, args, detours, left);
  }
  // Retry with the most room: the filter may exclude the rows near a query, or pass fewer rows than
  // was estimated.
  if (left && detours < kMostDetours && args.most_retried > 0) {
    triage.divert(left, std::max(args.most_retried, args.most_given_up));
    left = walk_queries(launcher, workspace, args, kMostDetours, left);
  }
  if (!left) {
    return;
  }
  triage.add_unwalked(left);
  const auto* list = left.address<std::uint32_t>();
  if (args.given_up) {
    platform::copy(args.given_up.address(), list, sizeof(std::uint32_t), launcher.stream());
  }
  triage.divert(left, args.most_given_up);
  scan_directly(launcher, workspace, view_of(args.scan),
                {.picked = list + 1, .picked_count = list});
  triage.scan_diverted();
}

void probe_graph(Launcher& launcher, compute::Workspace& workspace,
                 const compute::ProbeArgs& args) {
  const compute::Workspace::Scope scope(workspace);
  const WalkPlan plan =
      plan_walks(launcher.capabilities(), RankerView::for_rows(*args.table, args.mask), *args.graph,
                 {.walks = args.count, .ef = args.ef, .detours = args.mask ? 3 * args.ef : 0});
  const Launch launch{.name = "probe",
                      .entry = entries_for(plan).probe,
                      .threads = plan.threads(launcher.capabilities()),
                      .shared_memory = plan.shared_bytes(),
                      .has_block_per_item = true};
  run_walks(launcher, workspace, launch, args.count,
            ProbeArgs{.plan = plan,
                      .layer = args.layer,
                      .lowest_guide = args.lowest_guide,
                      .rows = args.rows.address<std::uint32_t>(),
                      .found = args.found.address<Key>(),
                      .width = args.width});
}

}  // namespace nearfield::gpu
