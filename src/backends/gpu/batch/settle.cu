// Ends a batch scan by reranking. One or several blocks replace the estimates in a query's list
// with direct scores; the last of them to finish selects the top k.
#include "backends/gpu/batch/prefilter.h"
#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/kernels/splits.cuh"

namespace nearfield::gpu {
namespace {

using compute::Key;

struct SettleArgs {
  PrefilterArgs prefilter;
  Splits splits;
  std::uint32_t capacity;
};

template <class Element>
NEARFIELD_DEVICE void rescore(const PrefilterArgs& args, std::uint32_t query, std::uint32_t split,
                              std::uint32_t splits) {
  const ScanView& scan = args.scan;
  const float* const vectors[1] = {scan.queries.vector(query)};
  const std::uint32_t size = args.list_sizes[query].keys;
  Key* list = args.list(query);
  for (std::uint32_t first = 0; first < size; first += splits * block_size()) {
    // Dealt out across the warps, as there are often fewer candidates than lanes.
    const std::uint32_t index =
        first + (lane_index() * warps_per_block() + warp_index()) * splits + split;
    const std::uint32_t row = index < size ? compute::row_of(list[index]) : compute::kNoRow;
    float merits[1];
    score_rows<Element>(scan, row, vectors, merits);
    if (index < size) {
      list[index] = scan.key_for(query, row, merits[0], compute::kNoKey);
    }
  }
}

NEARFIELD_DEVICE void write_best(const SettleArgs& args, std::uint32_t query) {
  const ScanView& scan = args.prefilter.scan;
  const std::uint32_t size = args.prefilter.list_sizes[query].keys;
  const Selector selector(0, args.capacity, scan.k);
  selector.reset(compute::kNoKey);
  for (std::uint32_t first = 0; first < size; first += Selector::kAtOnce * block_size()) {
    selector.offer_stored(args.prefilter.list(query), first, size);
  }
  const std::uint32_t count = selector.finish();
  write_results(scan.results, query, selector.keys(), count, kOk);
}

template <class Element>
NEARFIELD_KERNEL(kManyThreads, 2)
void settle_kernel(const NEARFIELD_ARGUMENTS SettleArgs args) {
  await_previous_kernel();
  admit_next_kernel();
  const PrefilterArgs& prefilter = args.prefilter;
  if (prefilter.scan.is_skipped()) {
    return;
  }
  const std::uint32_t splits = args.splits.count_for(prefilter.scan.queries.count);
  for (std::uint32_t item = block_index(); item < prefilter.scan.queries.count * splits;
       item += grid_size()) {
    const std::uint32_t query = item / splits;
    if (prefilter.terms[query].is_given_up()) {
      if (item % splits == 0 && thread_index() == 0) {
        prefilter.picked[atomic_add(prefilter.picked_count, 1)] = query;
      }
      continue;
    }
    rescore<Element>(prefilter, query, item % splits, splits);
    if (splits == 1 || arrives_last(args.splits.counters + query, splits)) {
      write_best(args, query);
    }
  }
}

}  // namespace

void settle(Launcher& launcher, compute::Workspace& workspace, const PrefilterArgs& args) {
  const ScanView& scan = args.scan;
  const std::uint32_t capacity = Selector::capacity_for(scan.k);
  const Launch launch{.name = "settle",
                      .entry = for_element(scan.table.storage,
                                           [](auto element) {
                                             return entry_point<settle_kernel<decltype(element)>>();
                                           }),
                      .threads = threads_per_query(launcher, scan),
                      .shared_memory = Selector::bytes_for(capacity),
                      .starts_early = true};
  // Enough splits for each warp to read its rows all at once.
  const std::size_t rows_at_once = launch.threads / launcher.capabilities().warp_size * kRowsAtOnce;
  const SplitPlan plan(launcher, workspace, launch, scan.queries.count,
                       ceil_div<std::size_t>(Selector::with_slack(scan.k), rows_at_once), 0);
  launcher.run(launch, plan.blocks, SettleArgs{args, plan.splits, capacity});
}

}  // namespace nearfield::gpu
