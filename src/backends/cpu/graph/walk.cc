// The operations that walk a graph for many targets. Each walk is one thread's.
#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "backends/cpu/graph/walker.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/scan_queries.h"
#include "backends/cpu/sketch.h"
#include "backends/cpu/tasks.h"

namespace nearfield::cpu {
namespace {

using compute::Buffer;
using compute::Key;

/// From this many walks on, they visit enough of the same rows to be worth sorting by route.
constexpr std::size_t kLeastOrderedWalks = 64;

/// A walker for each thread, made when the thread first needs it.
class Walkers {
 public:
  Walkers(const compute::RowTable& table, const compute::Graph& graph, const Walker::Limits& limits,
          std::size_t walks, compute::Context context)
      : table_(table),
        graph_(graph),
        limits_(limits),
        context_(context),
        walks_(walks),
        tasks_(Split::evenly(walks, walks_per_task(walks)), Split{}),
        bytes_each_(Walker::bytes_for(table, graph, limits)),
        memory_(context.workspace.take(tasks_.workers() * bytes_each_)),
        slots_(context.workspace.take<Slot>(tasks_.workers())) {
    std::uninitialized_default_construct_n(slots_.address<Slot>(), tasks_.workers());
  }

  /// For each walk, calls `aim(walker, walk)`, descends to `lowest_guide`, and then calls
  /// `finish(walker, walk, descent)`. `aim` returns whether the walk is wanted.
  ///
  /// A large batch finishes its walks in the order of their routes, so that each finds much of what
  /// it reads in the cache. That changes no result.
  template <class Aim, class Finish>
  void run(std::uint32_t lowest_guide, const Aim& aim, const Finish& finish) {
    if (walks_ < kLeastOrderedWalks) {
      for_each([&](Walker& walker, std::size_t walk) {
        if (aim(walker, walk)) {
          finish(walker, walk, walker.descend(lowest_guide));
        }
      });
      return;
    }
    const Buffer memory = context_.workspace.take<Started>(walks_);
    const std::span started(memory.address<Started>(), walks_);
    for_each([&](Walker& walker, std::size_t walk) {
      started[walk] = {walk, aim(walker, walk) ? walker.descend(lowest_guide) : Descent{}};
    });
    std::ranges::sort(started, {}, [](const Started& one) { return one.descent.route; });
    for_each([&](Walker& walker, std::size_t position) {
      const auto& [walk, descent] = started[position];
      if (aim(walker, walk)) {
        finish(walker, walk, descent);
      }
    });
  }

 private:
  struct alignas(kCacheLine) Slot {
    std::optional<Walker> walker;
  };
  static_assert(std::is_trivially_destructible_v<Slot>);

  struct Started {
    std::size_t walk;
    Descent descent;
  };

  /// Enough walks to share rows in a core's own cache, but few enough to be cancelled soon.
  [[nodiscard]] std::size_t walks_per_task(std::size_t walks) const {
    constexpr std::size_t kTaskBytes = std::size_t{64} << 20;
    const std::size_t rows = std::size_t{limits_.ef} * (graph_.shape.m + 1) +
                             std::min(limits_.ineligible, limits_.budget) / 16;
    const std::size_t fitting = kTaskBytes / (rows * (table_.format().row_bytes() + 256));
    return std::max<std::size_t>(1, std::min(fitting, walks / thread_count() / 16));
  }

  template <class Body>
  void for_each(const Body& body) {
    tasks_.run(context_.cancellation, [&](Range walks, Range /*items*/, std::size_t worker) {
      std::optional<Walker>& walker = slots_.address<Slot>()[worker].walker;
      if (!walker) {
        walker.emplace(table_, graph_, limits_, memory_.address() + worker * bytes_each_);
      }
      for (std::size_t walk = walks.first; walk < walks.last; ++walk) {
        body(*walker, walk);
      }
    });
  }

  const compute::RowTable& table_;
  const compute::Graph& graph_;
  Walker::Limits limits_;
  compute::Context context_;
  std::size_t walks_;
  Tasks tasks_;
  std::size_t bytes_each_;
  Buffer memory_;
  Buffer slots_;
};

std::uint32_t most_ineligible(const compute::WalkArgs& args) {
  const std::size_t rows = args.graph->shape.rows;
  const compute::ScanArgs& scan = args.scan;
  return static_cast<std::uint32_t>(scan.mask || scan.allow ? rows
                                                            : std::min(rows, scan.exclude.longest));
}

void write_results(const compute::ScanArgs& scan, std::size_t query, std::span<const Key> best,
                   std::int32_t status) {
  const compute::ResultSlots slots =
      scan.results.slots(compute::is_distance(scan.table->format().metric));
  const Key floor = compute::floor_key(scan.least_merit);
  std::size_t count = 0;
  for (std::size_t rank = 0; rank < slots.width; ++rank) {
    const bool is_result = rank < best.size() && best[rank] > floor;
    slots.write(query, rank, is_result ? best[rank] : compute::kNoKey);
    count += static_cast<std::size_t>(is_result);
  }
  slots.write_summary(query, count, status);
}

}  // namespace

void walk(const compute::WalkArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  const compute::ScanArgs& scan = args.scan;
  require_sketch(*scan.table, args.graph->shape.rows, context);
  const ScanQueries queries(scan);
  const Buffer given_up = context.workspace.take<std::uint32_t>(scan.queries.count);
  std::atomic<std::size_t> given_up_count{0};

  const auto aim = [&](Walker& walker, std::size_t query) {
    if (queries.status(query) != kOk) {
      write_results(scan, query, {}, queries.status(query));
      return false;
    }
    walker.aim_at_query(queries.vector(query));
    return true;
  };
  const auto finish = [&](Walker& walker, std::size_t query, const Descent& descent) {
    const Eligible eligible{
        .mask = scan.mask.address<std::uint32_t>(),
        .allowed = scan.allow ? std::optional(queries.allowed(query)) : std::nullopt,
        .excluded = queries.excluded(query)};
    if (walker.search(0, descent, eligible)) {
      walker.add_unlinked(eligible);
      write_results(scan, query, walker.best(), kOk);
    } else {
      given_up.address<std::uint32_t>()[given_up_count++] = static_cast<std::uint32_t>(query);
    }
  };
  const Walker::Limits limits{
      .ef = args.ef,
      .budget = args.budget,
      .ineligible = most_ineligible(args),
      .patience = args.patience,
      .k = static_cast<std::uint32_t>(std::clamp<std::size_t>(scan.results.width, 1, args.ef))};
  Walkers(*scan.table, *args.graph, limits, scan.queries.count, context).run(1, aim, finish);
  if (args.given_up) {
    *args.given_up.address<std::uint32_t>() = static_cast<std::uint32_t>(given_up_count);
  }
  scan_picked(scan, {given_up.address<std::uint32_t>(), given_up_count}, context);
}

void probe(const compute::ProbeArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  const auto aim = [&](Walker& walker, std::size_t walk) {
    walker.aim_at_row(args.rows.address<std::uint32_t>()[walk]);
    return true;
  };
  const auto finish = [&](Walker& walker, std::size_t walk, const Descent& descent) {
    static_cast<void>(
        walker.search(args.layer, descent, {.mask = args.mask.address<std::uint32_t>()}));
    const std::span<const Key> best = walker.best();
    const std::span found(args.found.address<Key>() + walk * args.width, args.width);
    std::ranges::fill(found, compute::kNoKey);
    std::copy_n(best.begin(), std::min(best.size(), found.size()), found.begin());
  };
  const std::uint32_t rows = args.graph->shape.rows;
  const Walker::Limits limits{.ef = args.ef, .budget = rows, .ineligible = args.mask ? rows : 0};
  Walkers(*args.table, *args.graph, limits, args.count, context)
      .run(args.lowest_guide, aim, finish);
}

}  // namespace nearfield::cpu
