// Links rows into a graph, or mends their lists. The rows choose their edges in parallel. Then the
// reverse edges are grouped by the row that gets them, so that each list has one writer and no lock
// is needed.
#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>

#include "backends/cpu/graph/ranker.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/tasks.h"
#include "compute/linking.h"

namespace nearfield::cpu {
namespace {

using compute::Buffer;
using compute::Edge;
using compute::Key;
using compute::kMostCandidates;

static_assert(kMostCandidates <= RowBatch::kCapacity && kMostCandidates > compute::kMostDegree);

constexpr std::size_t kRowsPerTask = 32;

/// Prunes candidates, which come best first and are reordered, into `list`. Returns how many it
/// chose.
std::size_t choose(Ranker& ranker, std::span<Key> candidates, std::span<std::uint32_t> list,
                   std::size_t fewest) {
  std::array<std::uint32_t, kMostCandidates> rows;
  std::array<Key, kMostCandidates> covered;
  std::size_t covered_count = 0;
  std::size_t size = 0;
  while (!candidates.empty() && size < list.size()) {
    const Key neighbor = candidates.front();
    list[size++] = compute::row_of(neighbor);
    const std::span<Key> rest =
        candidates.subspan(1, size < list.size() ? candidates.size() - 1 : 0);
    std::ranges::transform(rest, rows.begin(), compute::row_of);
    ranker.aim_at_row(compute::row_of(neighbor));
    const std::span<const Key> between = ranker.rank(std::span(rows).first(rest.size()));
    std::size_t left = 0;
    for (std::size_t i = 0; i < rest.size(); ++i) {
      const Key candidate = rest[i];
      const float closeness = compute::merit_of(between[i]);
      const bool is_covered =
          compute::covers(compute::merit_of(neighbor), compute::merit_of(candidate), closeness);
      candidates[left] = covered[covered_count] = candidate;
      left += static_cast<std::size_t>(!is_covered);
      covered_count += static_cast<std::size_t>(is_covered && closeness != 0);
    }
    if (left == 0 && size < fewest) {
      left = std::exchange(covered_count, 0);
      std::ranges::partial_sort_copy(std::span(covered).first(left),
                                     std::span(candidates.data(), left), std::greater{});
    }
    candidates = {candidates.data(), left};
  }
  std::ranges::fill(list.subspan(size), compute::kNoRow);
  return size;
}

/// Ranks `rows` for the row that the ranker aims at, into `keys`, best first.
std::span<Key> sorted_keys(Ranker& ranker, std::span<const std::uint32_t> rows,
                           std::array<Key, kMostCandidates>& keys) {
  const std::span sorted = std::span(keys).first(rows.size());
  std::ranges::copy(ranker.rank(rows), sorted.begin());
  std::ranges::sort(sorted, std::greater{});
  return sorted;
}

/// The row's `own` neighbours and as many of its lost ones' as fit into `rows`, each once.
std::span<const std::uint32_t> mending_candidates(
    const compute::MendArgs& args, std::uint32_t row, std::span<const std::uint32_t> own,
    std::array<std::uint32_t, kMostCandidates>& rows) {
  const compute::GraphView old = args.old_graph->view();
  const auto* new_rows = args.new_rows.address<std::uint32_t>();
  const auto neighbors_of = [&](std::uint32_t old_row) {
    const std::span list(old.list(args.layer, old_row), old.degree(args.layer));
    return std::span(list.begin(), std::ranges::find(list, compute::kNoRow));
  };
  std::size_t size = std::ranges::copy(own, rows.begin()).out - rows.begin();
  for (const std::uint32_t lost : neighbors_of(args.old_rows.address<std::uint32_t>()[row])) {
    for (const std::uint32_t other :
         new_rows[lost] == compute::kNoRow ? neighbors_of(lost) : std::span<std::uint32_t>()) {
      if (new_rows[other] != compute::kNoRow && new_rows[other] != row && size < rows.size()) {
        rows[size++] = new_rows[other];
      }
    }
  }
  const std::span all = std::span(rows).first(size);
  std::ranges::sort(all);
  return {all.begin(), std::ranges::unique(all).begin()};
}

/// `Args` is LinkArgs or MendArgs.
template <class Args>
class Linker {
 public:
  Linker(const Args& args, compute::Context context)
      : args_(args),
        context_(context),
        graph_(args.graph->view()),
        back_edges_(context.workspace.take<Edge>(std::size_t{args.count} * graph_.m)) {}

  void run() {
    link_forward();
    link_back();
  }

 private:
  void link_forward() {
    in_parallel(Split::evenly(args_.count, kRowsPerTask), [&](Ranker& ranker, Range positions) {
      for (std::size_t position = positions.first; position < positions.last; ++position) {
        const std::span back(back_edges_.address<Edge>() + position * graph_.m, graph_.m);
        std::ranges::fill(back, compute::kNoEdge);
        choose_edges(args_, ranker, position, back);
      }
    });
  }

  void link_back() {
    const auto buckets = ceil_div<std::size_t>(args_.count, kRowsPerTask);
    const Buffer grouped = context_.workspace.take(back_edges_.size());
    const Buffer bounds = context_.workspace.take<std::size_t>(buckets + 1);
    const std::span starts(bounds.address<std::size_t>(), buckets + 1);
    distribute({grouped.address<Edge>(), back_edges_.size() / sizeof(Edge)}, starts);
    in_parallel(Split{.count = buckets}, [&](Ranker& ranker, Range bucket) {
      Edge* first = grouped.address<Edge>() + starts[bucket.first];
      Edge* const last = grouped.address<Edge>() + starts[bucket.last];
      std::sort(first, last);
      while (first != last) {
        const std::uint32_t row = compute::origin_of(*first);
        Edge* const end = std::upper_bound(first, last, compute::make_edge(row, compute::kNoRow));
        add_edges(ranker, row, {first, end});
        first = end;
      }
    });
  }

  template <class Body>
  void in_parallel(Split split, const Body& body) {
    const Tasks tasks(split, Split{});
    const std::size_t floats = args_.table->format().target_stride();
    const compute::Workspace::Scope scope(context_.workspace);
    const Buffer targets = context_.workspace.take<float>(tasks.workers() * floats);
    tasks.run(context_.cancellation, [&](Range piece, Range /*items*/, std::size_t worker) {
      Ranker ranker(*args_.table, targets.address<float>() + worker * floats);
      body(ranker, piece);
    });
  }

  void choose_edges(const compute::LinkArgs& args, Ranker& ranker, std::size_t position,
                    std::span<Edge> back) const {
    const std::uint32_t row = args.rows.address<std::uint32_t>()[position];
    const Key* given = args.candidates.address<Key>() + position * args.width;
    const bool is_copy = compute::merit_of(*given) == 0;
    const Key* end = is_copy ? given + 1 : std::find(given, given + args.width, compute::kNoKey);
    std::array<Key, kMostCandidates> candidates;
    const std::span list(graph_.list(args_.layer, row), graph_.m);
    const std::size_t size =
        choose(ranker, {candidates.begin(), std::copy(given, end, candidates.begin())}, list,
               compute::fewest_edges(graph_.m));
    for (std::size_t i = 0; i < size && !is_copy; ++i) {
      back[i] = compute::make_edge(list[i], row);
    }
  }

  void choose_edges(const compute::MendArgs& args, Ranker& ranker, std::size_t position,
                    std::span<Edge> back) const {
    const std::uint32_t row = args.rows.address<std::uint32_t>()[position];
    const std::span list(graph_.list(args.layer, row), graph_.degree(args.layer));
    const std::span own(list.begin(), std::ranges::find(list, compute::kNoRow));
    std::array<std::uint32_t, kMostCandidates> rows;
    std::array<Key, kMostCandidates> keys;
    std::array<std::uint32_t, compute::kMostDegree> chosen;
    ranker.aim_at_row(row);
    const std::size_t count =
        choose(ranker, sorted_keys(ranker, mending_candidates(args, row, own, rows), keys),
               std::span(chosen).first(list.size()), compute::fewest_edges(graph_.m));
    std::size_t gained = 0;
    for (const std::uint32_t other : std::span(chosen).first(count)) {
      if (gained < back.size() && std::ranges::count(own, other) == 0) {
        back[gained++] = compute::make_edge(other, row);
      }
    }
    if (own.size() + gained <= list.size()) {
      std::ranges::transform(back.first(gained), list.subspan(own.size()).begin(),
                             compute::origin_of);
    } else {
      std::ranges::copy(std::span(chosen).first(list.size()), list.begin());
    }
  }

  /// Sorts the reverse edges into buckets, each with all the edges of some rows.
  void distribute(std::span<Edge> grouped, std::span<std::size_t> starts) const {
    const std::span edges(back_edges_.address<Edge>(), back_edges_.size() / sizeof(Edge));
    const std::size_t buckets = starts.size() - 1;
    // Hash the rows, as the busy ones may be adjacent.
    const auto bucket_of = [&](Edge edge) {
      return std::size_t{compute::origin_of(edge) * 0x9E37'79B1U} * buckets >> 32;
    };
    std::ranges::fill(starts, 0);
    for (const Edge edge : edges) {
      starts[bucket_of(edge)] += static_cast<std::size_t>(edge != compute::kNoEdge);
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const Edge edge : edges) {
      if (edge != compute::kNoEdge) {
        grouped[--starts[bucket_of(edge)]] = edge;
      }
    }
  }

  void add_edges(Ranker& ranker, std::uint32_t row, std::span<const Edge> edges) const {
    const std::span list(graph_.list(args_.layer, row), graph_.degree(args_.layer));
    while (!edges.empty()) {
      std::array<std::uint32_t, kMostCandidates> rows;
      const std::size_t old = std::ranges::find(list, compute::kNoRow) - list.begin();
      const std::size_t taken = std::min(edges.size(), rows.size() - old);
      std::size_t size = std::ranges::copy(list.first(old), rows.begin()).out - rows.begin();
      for (const Edge edge : edges.first(taken)) {
        rows[size] = compute::target_of(edge);
        size += std::is_same_v<Args, compute::LinkArgs> || std::ranges::count(list, rows[size]) == 0
                    ? 1
                    : 0;
      }
      const std::span all = std::span(rows).first(size);
      edges = edges.subspan(taken);
      if (all.size() <= list.size()) {
        std::ranges::copy(all, list.begin());
        continue;
      }
      ranker.aim_at_row(row);
      std::array<Key, kMostCandidates> keys;
      choose(ranker, sorted_keys(ranker, all, keys), list, compute::fewest_edges(graph_.m));
    }
  }

  const Args& args_;
  compute::Context context_;
  compute::GraphView graph_;
  Buffer back_edges_;  ///< The reverse edges: m for each row, padded with kNoEdge.
};

}  // namespace

void link(const compute::LinkArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  Linker(args, context).run();
}

void mend(const compute::MendArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  Linker(args, context).run();
}

}  // namespace nearfield::cpu
