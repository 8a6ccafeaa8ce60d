// Links rows into a graph. A warp for each new row chooses its edges, and lists the reverse edges.
// Those are sorted, and a warp for each row that gets some adds them, so that each list has one
// writer and no lock is needed.
#include "backends/gpu/graph/graph.h"
#include "backends/gpu/graph/ranker.cuh"
#include "backends/gpu/kernels/sort.h"

namespace nearfield::gpu {
namespace {

using compute::Edge;
using compute::Key;
using compute::kMostCandidates;
using compute::kNoRow;

constexpr unsigned kLeastBlocks = 16;

/// Shared memory holds the target, and two arrays of kMostCandidates keys.
struct LinkArgs {
  RankerView ranker;
  compute::GraphView graph;
  std::uint32_t layer;
  const std::uint32_t* rows;
  std::uint32_t count;
  const Key* candidates;
  std::uint32_t width;
  /// The reverse edges: m for each new row, complemented so that the descending key sort leaves
  /// them ascending.
  Key* back_edges;
  ItemRange items{};  ///< New rows, or their reverse edges.

  [[nodiscard]] NEARFIELD_PORTABLE std::size_t edge_count() const {
    return std::size_t{count} * graph.m;
  }
  [[nodiscard]] NEARFIELD_DEVICE Edge edge(std::size_t index) const {
    return index < edge_count() ? ~back_edges[index] : compute::kNoEdge;
  }
  [[nodiscard]] NEARFIELD_DEVICE Key* shared_keys(unsigned array) const {
    return shared_at<Key>(ranker.target_bytes()) + array * std::size_t{kMostCandidates};
  }
};

/// Writes distinct keys to `sorted`, best first.
NEARFIELD_DEVICE void sort_by_counting(const Key* keys, std::uint32_t count, Key* sorted) {
  sync_warp();
  for (std::uint32_t index = lane_index(); index < count; index += kWarpSize) {
    std::uint32_t better = 0;
    for (std::uint32_t other = 0; other < count; ++other) {
      better += keys[other] > keys[index] ? 1 : 0;
    }
    sorted[better] = keys[index];
  }
}

/// Appends the key of each lane that has one to the `count` in `keys`. Returns the new count.
NEARFIELD_DEVICE std::uint32_t append_keys(Key* keys, std::uint32_t count, bool has_key, Key key) {
  const LaneMask lanes = ballot(has_key);
  if (has_key) {
    keys[count + lanes_before(lanes)] = key;
  }
  return count + count_lanes(lanes);
}

/// Prunes the `count` candidates of the first shared array, which come best first, into `list`.
/// Overwrites both shared arrays.
template <class Element>
NEARFIELD_DEVICE void choose(const LinkArgs& args, Ranker<Element>& ranker, std::uint32_t count,
                             std::uint32_t* list, std::uint32_t degree) {
  Key* candidates = args.shared_keys(0);
  Key* covered = args.shared_keys(1);
  std::uint32_t covered_count = 0;
  std::uint32_t size = 0;
  sync_warp();
  while (count > 0 && size < degree) {
    const Key neighbor = candidates[0];
    if (lane_index() == 0) {
      list[size] = compute::row_of(neighbor);
    }
    ++size;
    ranker.aim_at_row(compute::row_of(neighbor));
    std::uint32_t left = 0;
    for (std::uint32_t first = 1; first < count && size < degree; first += kWarpSize) {
      const std::uint32_t index = first + lane_index();
      const Key candidate = index < count ? candidates[index] : compute::kNoKey;
      const float closeness = compute::merit_of(ranker.rank(compute::row_of(candidate)));
      const bool is_there = candidate != compute::kNoKey;
      const bool is_covered =
          compute::covers(compute::merit_of(neighbor), compute::merit_of(candidate), closeness);
      sync_warp();
      left = append_keys(candidates, left, is_there && !is_covered, candidate);
      covered_count =
          append_keys(covered, covered_count, is_there && is_covered && closeness != 0, candidate);
    }
    count = left;
    if (count == 0 && size < compute::fewest_edges(args.graph.m)) {
      sort_by_counting(covered, covered_count, candidates);
      count = covered_count;
      covered_count = 0;
    }
    sync_warp();
  }
  for (std::uint32_t slot = size + lane_index(); slot < degree; slot += kWarpSize) {
    list[slot] = kNoRow;
  }
  sync_warp();
}

template <class Element>
NEARFIELD_KERNEL(kWarpSize, kLeastBlocks)
void link_forward_kernel(const NEARFIELD_ARGUMENTS LinkArgs args) {
  Ranker<Element> ranker(args.ranker);
  Key* candidates = args.shared_keys(0);
  const std::uint32_t m = args.graph.m;
  for (std::size_t item = args.items.first + block_index(); item < args.items.end;
       item += grid_size()) {
    const Key* given = args.candidates + item * args.width;
    const bool is_copy = compute::merit_of(*given) == 0;
    const std::uint32_t count = is_copy ? 1 : args.width;
    for (std::uint32_t index = lane_index(); index < count; index += kWarpSize) {
      candidates[index] = given[index];
    }
    const std::uint32_t row = args.rows[item];
    std::uint32_t* list = args.graph.list(args.layer, row);
    choose(args, ranker, count, list, m);
    for (std::uint32_t slot = lane_index(); slot < m; slot += kWarpSize) {
      const bool goes_back = list[slot] != kNoRow && !is_copy;
      args.back_edges[item * m + slot] =
          ~(goes_back ? compute::make_edge(list[slot], row) : compute::kNoEdge);
    }
  }
}

/// Appends `read(0)`, `read(1)`, ... to the `count` in `rows`, until `read` gives kNoRow or there
/// are kMostCandidates. Returns the new count.
template <class Read>
NEARFIELD_DEVICE std::uint32_t append_rows(Key* rows, std::uint32_t count, Read read) {
  const std::uint32_t start = count;
  for (LaneMask present = kAllLanes; present == kAllLanes; count += count_lanes(present)) {
    const std::uint32_t index = count + lane_index();
    const std::uint32_t row = index < kMostCandidates ? read(index - start) : kNoRow;
    present = ballot(row != kNoRow);
    if (row != kNoRow) {
      rows[index] = row;
    }
  }
  sync_warp();
  return count;
}

/// Replaces rows by their keys, and writes those to `sorted`, best first.
template <class Element>
NEARFIELD_DEVICE void rank_and_sort(const Ranker<Element>& ranker, Key* rows, std::uint32_t count,
                                    Key* sorted) {
  for (std::uint32_t index = lane_index(); index - lane_index() < count; index += kWarpSize) {
    const Key key = ranker.rank(index < count ? static_cast<std::uint32_t>(rows[index]) : kNoRow);
    if (index < count) {
      rows[index] = key;
    }
  }
  sort_by_counting(rows, count, sorted);
}

template <class Element>
NEARFIELD_KERNEL(kWarpSize, kLeastBlocks)
void link_back_kernel(const NEARFIELD_ARGUMENTS LinkArgs args) {
  Ranker<Element> ranker(args.ranker);
  Key* rows = args.shared_keys(1);
  const std::uint32_t degree = args.graph.degree(args.layer);
  for (std::size_t item = args.items.first + block_index(); item < args.items.end;
       item += grid_size()) {
    const std::uint32_t row = compute::origin_of(args.edge(item));
    if (row == kNoRow || (item > 0 && compute::origin_of(args.edge(item - 1)) == row)) {
      continue;
    }
    std::uint32_t* list = args.graph.list(args.layer, row);
    for (std::size_t next = item; compute::origin_of(args.edge(next)) == row;) {
      const std::uint32_t old = append_rows(
          rows, 0, [&](std::uint32_t slot) { return slot < degree ? list[slot] : kNoRow; });
      const std::uint32_t count = append_rows(rows, old, [&](std::uint32_t offset) {
        const Edge edge = args.edge(next + offset);
        return compute::origin_of(edge) == row ? compute::target_of(edge) : kNoRow;
      });
      next += count - old;
      if (count > degree) {
        ranker.aim_at_row(row);
        rank_and_sort(ranker, rows, count, args.shared_keys(0));
        choose(args, ranker, count, list, degree);
        continue;
      }
      for (std::uint32_t slot = old + lane_index(); slot < count; slot += kWarpSize) {
        list[slot] = static_cast<std::uint32_t>(rows[slot]);
      }
      sync_warp();
    }
  }
}

}  // namespace

void link_rows(Launcher& launcher, compute::Workspace& workspace, const compute::LinkArgs& args) {
  LinkArgs link{.ranker = RankerView::for_rows(*args.table),
                .graph = args.graph->view(),
                .layer = args.layer,
                .rows = args.rows.address<std::uint32_t>(),
                .count = args.count,
                .candidates = args.candidates.address<Key>(),
                .width = args.width,
                .back_edges = nullptr};
  const auto run = [&](const char* name, const void* entry, std::size_t items,
                       std::size_t rows_scored_each, Key* edges) {
    const compute::Workspace::Scope scope(workspace);
    const Launch launch{name, entry, launcher.capabilities().warp_size,
                        link.ranker.shared_bytes() + sizeof(Key) * 2 * kMostCandidates};
    std::size_t blocks = items;
    const compute::Buffer targets = link.ranker.reserve(launcher, workspace, launch, blocks);
    link.back_edges = edges;
    const std::size_t per_launch =
        launcher.limit().scoring(items, link.ranker.scan.table, rows_scored_each);
    launcher.run_in_parts(launch, items, per_launch, blocks, link);
  };
  const Storage storage = args.table->format().storage;
  const void* forward = for_element(
      storage, [](auto element) { return entry_point<link_forward_kernel<decltype(element)>>(); });
  const void* back = for_element(
      storage, [](auto element) { return entry_point<link_back_kernel<decltype(element)>>(); });
  // Pruning scores each candidate against each neighbour, or half of them on average.
  const std::size_t m = link.graph.m;
  const std::size_t scored_forward = args.width * m / 2;
  const std::size_t scored_back = 2 * m * m;
  // A sort that keeps every key takes them all in one slab.
  const std::size_t edges = link.edge_count();
  sort_keys(
      launcher, workspace, {.lists = 1, .positions = edges, .k = edges},
      [&](const KeySlab& slab) {
        run("link_forward", forward, args.count, scored_forward, slab.keys);
      },
      [&](const KeySlab& sorted) { run("link_back", back, edges, scored_back, sorted.keys); });
}

}  // namespace nearfield::gpu
