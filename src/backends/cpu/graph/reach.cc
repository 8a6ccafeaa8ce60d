// The operations that find unreachable rows and reconnect them.
#include <atomic>
#include <bit>
#include <span>

#include "backends/cpu/operations.h"
#include "backends/cpu/tasks.h"
#include "compute/linking.h"

namespace nearfield::cpu {
namespace {

using SharedWord = std::atomic_ref<std::uint32_t>;

void follow(const compute::GraphView& graph, std::uint32_t row, std::uint32_t* reached) {
  for (const std::uint32_t next : std::span(graph.list(0, row), graph.degree(0))) {
    if (next == compute::kNoRow) {
      return;
    }
    const SharedWord word(reached[next / 32]);
    const std::uint32_t bit = 1U << (next % 32);
    if ((word.load(std::memory_order_relaxed) & bit) == 0) {
      word.fetch_or(bit, std::memory_order_relaxed);
    }
  }
}

}  // namespace

// One sweep in row order, which reads the lists front to back and goes down a whole chain of
// ascending rows.
void spread(const compute::SpreadArgs& args, compute::Context context) {
  constexpr std::size_t kWordsPerTask = 1024;
  const compute::GraphView graph = args.graph->view();
  auto* reached = args.reached.address<std::uint32_t>();
  auto* followed = args.followed.address<std::uint32_t>();
  const Tasks tasks(Split::evenly(ceil_div(graph.rows, 32), kWordsPerTask), Split{});
  tasks.run(context.cancellation, [&](Range words, Range /*items*/, std::size_t /*worker*/) {
    bool advanced = false;
    for (std::size_t word = words.first; word < words.last; ++word) {
      const SharedWord bits(reached[word]);
      while (const std::uint32_t due = bits.load(std::memory_order_relaxed) & ~followed[word]) {
        const int bit = std::countr_zero(due);
        followed[word] |= 1U << bit;
        follow(graph, static_cast<std::uint32_t>(word * 32 + bit), reached);
        advanced = true;
      }
    }
    if (advanced) {
      SharedWord(*args.advanced.address<std::uint32_t>()).store(1, std::memory_order_relaxed);
    }
  });
}

void splice(const compute::SpliceArgs& args, compute::Context context) {
  const compute::GraphView graph = args.graph->view();
  const Tasks tasks({.items = args.count, .pair_cost = 1024});
  tasks.run(context.cancellation, [&](Range /*queries*/, Range edges, std::size_t /*worker*/) {
    for (std::size_t edge = edges.first; edge < edges.last; ++edge) {
      compute::splice_edge(graph, args.edges.address<compute::Edge>(), args.count, edge);
    }
  });
}

}  // namespace nearfield::cpu
