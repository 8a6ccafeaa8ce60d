// Links rows into a graph. New rows choose their edges in parallel. Then the reverse edges are
// grouped by the row that gets them, so that each list has one writer and no lock is needed.
#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <span>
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

class Linker {
 public:
  Linker(const compute::LinkArgs& args, compute::Context context)
      : args_(args),
        context_(context),
        graph_(args.graph->view()),
        back_edges_(context.workspace.take<Edge>(std::size_t{args.count} * graph_.m)) {}

  void link_forward() {
    in_parallel(Split::evenly(args_.count, kRowsPerTask), [&](Ranker& ranker, Range positions) {
      for (std::size_t position = positions.first; position < positions.last; ++position) {
        link_row(ranker, position);
      }
    });
  }

  void link_back() {
    const auto buckets = ceil_div<std::size_t>(args_.count, kRowsPerTask);
    const Buffer grouped = context_.workspace.take(back_edges_.size());
    const Buffer bounds = context_.workspace.take<std::size_t>(buckets + 1);
    const std::span starts(bounds.address<std::size_t>(), buckets + 1);
    distribute(grouped.address<Edge>(), starts);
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

 private:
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

  void link_row(Ranker& ranker, std::size_t position) {
    const std::uint32_t row = args_.rows.address<std::uint32_t>()[position];
    const Key* given = args_.candidates.address<Key>() + position * args_.width;
    const bool is_copy = compute::merit_of(*given) == 0;
    const Key* end = is_copy ? given + 1 : std::find(given, given + args_.width, compute::kNoKey);
    std::array<Key, kMostCandidates> candidates;
    const std::span list(graph_.list(args_.layer, row), graph_.m);
    const std::size_t size =
        choose(ranker, {candidates.begin(), std::copy(given, end, candidates.begin())}, list,
               compute::fewest_edges(graph_.m));

    Edge* back = back_edges_.address<Edge>() + position * graph_.m;
    for (std::size_t i = 0; i < graph_.m; ++i) {
      back[i] = i < size && !is_copy ? compute::make_edge(list[i], row) : compute::kNoEdge;
    }
  }

  /// Sorts the reverse edges into buckets, each with all the edges of some rows.
  void distribute(Edge* grouped, std::span<std::size_t> starts) const {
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
      const std::span all = std::span(rows).first(old + taken);
      std::ranges::copy(list.first(old), all.begin());
      std::ranges::transform(edges.first(taken), all.subspan(old).begin(), compute::target_of);
      edges = edges.subspan(taken);
      if (all.size() <= list.size()) {
        std::ranges::copy(all, list.begin());
        continue;
      }
      ranker.aim_at_row(row);
      std::array<Key, kMostCandidates> keys;
      const std::span sorted = std::span(keys).first(all.size());
      std::ranges::copy(ranker.rank(all), sorted.begin());
      std::ranges::sort(sorted, std::greater{});
      choose(ranker, sorted, list, compute::fewest_edges(graph_.m));
    }
  }

  const compute::LinkArgs& args_;
  compute::Context context_;
  compute::GraphView graph_;
  Buffer back_edges_;  ///< The reverse edges: m for each new row, padded with kNoEdge.
};

}  // namespace

void link(const compute::LinkArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  Linker linker(args, context);
  linker.link_forward();
  linker.link_back();
}

}  // namespace nearfield::cpu
