#include "index/hnsw/graph.h"

#include <algorithm>
#include <variant>

#include "base/errors.h"
#include "runtime/call.h"
#include "runtime/registry.h"

namespace nearfield {
namespace {

void check_range(const char* name, std::size_t value, std::size_t least, std::size_t most) {
  if (value < least || value > most) {
    refuse(name, " is ", value, ", but it must be from ", least, " to the limit of ", most);
  }
}

}  // namespace

void Hnsw::check() const {
  check_range("m", m, 2, kMaxM);
  check_range("ef_construction", ef_construction, 1, kMaxEfConstruction);
  if (ef_search) {
    check_range("ef_search", *ef_search, 1, kMaxRows);
  }
}

}  // namespace nearfield

namespace nearfield::index {

std::optional<Hnsw> graph_settings(const IndexChoice& choice) {
  if (const Index* name = std::get_if<Index>(&choice)) {
    // The round trip through its name refuses a value that is not in the enumeration.
    const bool is_flat = from_string<Index>(to_string(*name)) == Index::kFlat;
    return is_flat ? std::nullopt : std::optional(Hnsw{});
  }
  const Hnsw& settings = std::get<Hnsw>(choice);
  settings.check();
  return settings;
}

compute::Graph allocate_graph(compute::Device& device, const compute::GraphShape& shape) {
  return {.shape = shape,
          .memory = shape.rows > 0
                        ? device.allocator().allocate(shape.bytes(), compute::Purpose::kGraphs)
                        : compute::Buffer()};
}

std::size_t expected_graph_bytes(std::size_t rows, const Hnsw& settings) {
  const compute::GraphShape shape{
      .rows = static_cast<std::uint32_t>(rows),
      .m = static_cast<std::uint32_t>(settings.m),
      .upper_lists = static_cast<std::uint32_t>(rows / (settings.m - 1))};
  return rows > 0 ? compute::Allocator::rounded(shape.bytes()) : 0;
}

compute::Graph move_graph(const compute::Graph& graph, compute::Device& from, compute::Device& to,
                          Cancellation& cancellation) {
  if (from.number() == to.number() || !graph.memory) {
    return graph;
  }
  if (!from.location().is_host() && !to.location().is_host()) {
    compute::Device& host = runtime::cpu_device();
    return move_graph(move_graph(graph, from, host, cancellation), host, to, cancellation);
  }
  compute::Graph moved = graph;
  moved.memory = allocate_graph(to, graph.shape).memory;
  // The wait for the copy cannot be cancelled, as both buffers must outlive it.
  cancellation.check();
  Cancellation never;
  runtime::Call call(!from.location().is_host() || to.is_cpu() ? from : to, std::nullopt, never);
  // The driver holds up other threads for as long as one copy of pageable memory takes.
  constexpr std::size_t kStepBytes = std::size_t{8} << 20;
  for (std::size_t first = 0; first < graph.memory.size(); first += kStepBytes) {
    call.queue().copy(moved.memory.from(first),
                      graph.memory.slice(first, std::min(kStepBytes, graph.memory.size() - first)));
  }
  call.finish();
  return moved;
}

}  // namespace nearfield::index
