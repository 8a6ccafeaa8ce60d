#include "index/hnsw/repair.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "base/parallel.h"

namespace nearfield::index {
namespace {

using compute::Buffer;

/// The beam widths for testing a path, and for finding an anchor.
constexpr std::uint32_t kPathWidth = 8;
constexpr std::uint32_t kAnchorWidth = 64;
constexpr std::size_t kProbesPerStep = std::size_t{1} << 16;

/// The rows that are reachable from the base layer's entry point, as a mask in the call's scratch.
class Reach {
 public:
  Reach(runtime::Call& call, const compute::Graph& graph)
      : call_(call),
        args_{.graph = &graph,
              .reached = call.scratch<std::uint32_t>(ceil_div<std::size_t>(graph.shape.rows, 32)),
              .followed = call.scratch<std::uint32_t>(ceil_div<std::size_t>(graph.shape.rows, 32)),
              .advanced = call.scratch<std::uint32_t>(1)} {
    call.queue().fill(args_.reached, 0);
    call.queue().fill(args_.followed, 0);
  }

  [[nodiscard]] const Buffer& mask() const noexcept { return args_.reached; }

  /// Adds these rows and all that they lead to. Returns the rows that are still not reached.
  [[nodiscard]] std::vector<std::uint32_t> spread_from(std::span<const std::uint32_t> rows) {
    const runtime::Call::Step step(call_);
    const std::uint32_t row_count = args_.graph->shape.rows;
    call_.queue().mask({.bits = args_.reached,
                        .row_count = row_count,
                        .source = call_.input(MatrixView::of(rows))},
                       call_.context());
    do {
      call_.cancellation().check();
      call_.queue().fill(args_.advanced, 0);
      call_.queue().spread(args_, call_.context());
    } while (call_.read_back<std::uint32_t>(args_.advanced).front() != 0);

    const std::vector<std::uint32_t> bits = call_.read_back<std::uint32_t>(args_.reached);
    std::vector<std::uint32_t> lost;
    for (std::uint32_t row = 0; row < row_count; ++row) {
      if (!compute::passes(bits.data(), row)) {
        lost.push_back(row);
      }
    }
    return lost;
  }

 private:
  runtime::Call& call_;
  compute::SpreadArgs args_;
};

/// The closest row that a walk with these arguments finds for each of `rows`.
std::vector<compute::Key> find_closest(runtime::Call& call, compute::ProbeArgs args,
                                       std::span<const std::uint32_t> rows) {
  std::vector<compute::Key> closest;
  while (closest.size() < rows.size()) {
    call.cancellation().check();
    const runtime::Call::Step step(call);
    const auto part =
        rows.subspan(closest.size(),
                     std::min({kProbesPerStep, modest_step(call), rows.size() - closest.size()}));
    args.rows = call.upload(part);
    args.count = static_cast<std::uint32_t>(part.size());
    args.found = call.scratch<compute::Key>(part.size());
    args.width = 1;
    call.queue().probe(args, call.context());
    std::ranges::copy(call.read_back<compute::Key>(args.found), std::back_inserter(closest));
  }
  return closest;
}

void splice(runtime::Call& call, const compute::Graph& graph, std::vector<compute::Edge> edges) {
  if (!edges.empty()) {
    const runtime::Call::Step step(call);
    std::ranges::sort(edges);
    call.queue().splice(
        {.graph = &graph, .edges = call.upload(std::span(edges)), .count = edges.size()},
        call.context());
    call.finish();
  }
}

}  // namespace

std::size_t modest_step(const runtime::Call& call) {
  const auto half_of_the_gpu = static_cast<std::size_t>(call.device().speeds().walks / 2);
  return call.on_gpu() && is_modest() ? std::max<std::size_t>(half_of_the_gpu, 256) : SIZE_MAX;
}

void repair_paths(runtime::Call& call, const compute::RowTable& table, const compute::Graph& graph,
                  std::span<const std::uint32_t> rows) {
  const std::vector<compute::Key> closest =
      find_closest(call, {.table = &table, .graph = &graph, .ef = kPathWidth}, rows);
  std::vector<compute::Edge> edges;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (compute::merit_of(closest[i]) != 0 && compute::row_of(closest[i]) != rows[i]) {
      edges.push_back(compute::make_edge(compute::row_of(closest[i]), rows[i]));
    }
  }
  // A splice cannot take a row that is also an anchor.
  std::vector<std::uint32_t> anchors(edges.size());
  std::ranges::transform(edges, anchors.begin(), compute::origin_of);
  std::ranges::sort(anchors);
  std::erase_if(edges, [&](compute::Edge edge) {
    return std::ranges::binary_search(anchors, compute::target_of(edge));
  });
  splice(call, graph, std::move(edges));
}

void repair_reach(runtime::Call& call, const compute::RowTable& table, const compute::Graph& graph,
                  std::span<const std::uint32_t> held_out) {
  const runtime::Call::Step step(call);
  Reach reach(call, graph);
  const compute::ProbeArgs probe{
      .table = &table, .graph = &graph, .mask = reach.mask(), .ef = kAnchorWidth};
  std::vector<std::uint32_t> starts(held_out.begin(), held_out.end());
  starts.push_back(graph.entries[0]);
  std::vector<std::uint32_t> lost = reach.spread_from(starts);
  // Start with a few rows: one edge may reconnect a whole cluster, and each probe has to cross it.
  for (std::size_t most = 8; !lost.empty(); most *= 4) {
    std::vector<std::uint32_t> picked;
    for (std::size_t i = 0; i < lost.size(); i += ceil_div(lost.size(), most)) {
      picked.push_back(lost[i]);
    }
    std::vector<compute::Edge> edges;
    for (const compute::Key closest : find_closest(call, probe, picked)) {
      const std::uint32_t anchor =
          closest != compute::kNoKey ? compute::row_of(closest) : graph.entries[0];
      edges.push_back(compute::make_edge(anchor, picked[edges.size()]));
    }
    splice(call, graph, std::move(edges));
    lost = reach.spread_from(picked);
  }
}

}  // namespace nearfield::index
