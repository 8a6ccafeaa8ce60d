// The portable prefilter: the GEMM of gemm.cuh, and the epilogue that lists the rows which pass.
#include "backends/gpu/batch/gemm.cuh"

namespace nearfield::gpu {
namespace {

using namespace gemm;  // NOLINT(google-build-using-namespace)

template <class Element>
struct Shared {
  Stage stages[kStages];
  BundleQueue::Memory queues[kThreads / kWarpSize];
  RowTerms<Element, kPatchRows> row_terms;
};
static_assert(sizeof(Shared<Code>::queues) == kThreads * sizeof(Bundle), "at any width of a warp");
static_assert(sizeof(Shared<Code>) <= 64 << 10, "Turing has no more");

template <class Element, bool kScalesByRow>
NEARFIELD_KERNEL(kThreads, 2)
void prefilter_kernel(const NEARFIELD_ARGUMENTS PrefilterArgs args) {
  auto& shared = *shared_at<Shared<Element>>(0);
  BundleQueue queue(args, shared.queues[warp_index()]);
  await_previous_kernel();
  if (args.is_needless()) {
    return;
  }
  Pipeline<Element> pipeline(args, shared.stages);
  for (unsigned patch = block_index(); patch < args.live_items() * kPatchesPerTile;
       patch += grid_size()) {
    const Tile tile = patch_of(args, patch);
    const RowFacts facts = row_facts<Element>(args, tile, thread_index() % kPatchRows);
    const std::uint32_t first_query = tile.first_query + crew_query();
    const bool has_queries = first_query < args.scan.queries.count;

    Products<Element> products = {};
    pipeline.multiply_patch(has_queries, products);

    const QueryPair upper = query_pair(args, first_query);
    const QueryPair lower = query_pair(args, first_query + 16);
    if (thread_index() < kPatchRows) {
      shared.row_terms.set(args, thread_index(), facts);
    }
    sync_block();
    if (has_queries) {
      run_epilogue<kScalesByRow>(products[0], shared.row_terms, crew_row(), upper,
                                 tile.first_row() + crew_row(), queue);
      run_epilogue<kScalesByRow>(products[1], shared.row_terms, crew_row(), lower,
                                 tile.first_row() + crew_row(), queue);
    }
  }
  queue.flush();
}

}  // namespace

void prefilter_portably(Launcher& launcher, const PrefilterArgs& args) {
  const void* entry = for_prefilter(args, [](auto element, auto scales_by_row) {
    return entry_point<prefilter_kernel<decltype(element), decltype(scales_by_row)::value>>();
  });
  launcher.run({"filter", entry, kThreads, sizeof(Shared<Code>), true},
               std::size_t{args.items()} * kPatchesPerTile, args);
}

}  // namespace nearfield::gpu
