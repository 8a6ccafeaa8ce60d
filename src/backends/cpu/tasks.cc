#include "backends/cpu/tasks.h"

#include <numbers>
#include <numeric>

namespace nearfield::cpu {
namespace {

constexpr std::size_t kLeastTaskCost = std::size_t{256} << 10;
constexpr std::size_t kMostTaskCost = std::size_t{4} << 20;
constexpr std::size_t kTasksPerThread = 16;

}  // namespace

Split Split::evenly(std::size_t count, std::size_t most) noexcept {
  if (count <= most) {
    return {.count = count, .step = std::max<std::size_t>(count, 1)};
  }
  return {.count = count, .step = ceil_div(count, ceil_div(count, std::max<std::size_t>(most, 1)))};
}

Tasks::Tasks(const Work& work) {
  const std::size_t total = work.queries * work.items * work.pair_cost;
  if (total <= kLeastTaskCost) {
    queries_ = Split::evenly(work.queries, work.queries);
    items_ = Split::evenly(work.items, work.items);
    return;
  }
  const std::size_t cost =
      std::clamp(total / thread_count() / kTasksPerThread, kLeastTaskCost, kMostTaskCost);
  const std::size_t pairs = cost / work.pair_cost;
  const std::size_t together = Split::evenly(work.queries, work.sharing).step;
  items_ = Split::evenly(work.items, pairs / together);
  queries_ = Split::evenly(work.queries, std::max(together, pairs / items_.step));
  schedule();
}

Tasks::Tasks(Split queries, Split items) : queries_(queries), items_(items) { schedule(); }

void Tasks::schedule() {
  const std::size_t pieces = items_.size();
  workers_ = std::clamp<std::size_t>(queries_.size() * pieces, 1, thread_count());
  // A golden-ratio stride keeps the visited pieces evenly spread at every stage.
  leap_ = static_cast<std::size_t>(static_cast<double>(pieces) / std::numbers::phi);
  while (std::gcd(leap_, pieces) != 1) {
    ++leap_;
  }
}

}  // namespace nearfield::cpu
