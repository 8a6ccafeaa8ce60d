// The prefilter for Hopper: the GEMM of gemm.cuh, and the epilogue that lists the rows which pass.
#include <type_traits>

#include "backends/gpu/batch/hopper/gemm.cuh"
#include "backends/gpu/batch/hopper/outbox.cuh"

namespace nearfield::gpu::hopper {
namespace {

using namespace gemm;  // NOLINT(google-build-using-namespace)

template <class Element>
struct Shared {
  Ring ring;
  RowTerms<Element, kTileRows> row_terms[kConsumers][2];
};

/// Each consumer warp's sink has its memory after the rest.
template <class Element, class Sink>
constexpr std::size_t kSharedBytes =
    sizeof(Shared<Element>) + kConsumerWarps * sizeof(typename Sink::Memory);

/// What the epilogue needs for an item, besides the products.
struct Facts {
  QueryPair queries;
  RowFacts upper;
  RowFacts lower;
};

template <class Element>
NEARFIELD_DEVICE Facts load_facts(const PrefilterArgs& prefilter, unsigned item,
                                  std::uint32_t width) {
  const unsigned thread = thread_index() % kWarpgroupSize;
  const Tile tile = tile_of(prefilter, lesser(item, prefilter.items() - 1));
  return {query_pair(prefilter, tile.first_query + warp_index() * width, width),
          row_facts<Element>(prefilter, tile, thread),
          row_facts<Element>(prefilter, tile, thread + kWarpgroupSize)};
}

template <class Element, bool kScalesByRow, class Sink>
NEARFIELD_DEVICE void consume(const PrefilterArgs& prefilter, Shared<Element>& shared,
                              unsigned consumer) {
  const unsigned thread = thread_index() % kWarpgroupSize;
  const unsigned steps = step_count(prefilter);
  Sink sink(prefilter, shared_at<typename Sink::Memory>(sizeof(Shared<Element>))[warp_index()]);
  Products<Element> products{};
  Cursor cursor;
  unsigned turn = 0;
  const std::uint32_t width =
      std::is_same_v<Sink, Outbox<Element>> ? queries_per_warp(prefilter) : kEpilogueQueries;
  Facts next = load_facts<Element>(prefilter, block_index(), width);
  const unsigned items = prefilter.live_items();
  for (unsigned item = block_index(); item < items; item += grid_size(), turn ^= 1) {
    // Double-buffered: a warp may write the next tile's terms while another reads these.
    auto& row_terms = shared.row_terms[consumer][turn];
    QueryPair queries;
    std::uint32_t first_row = 0;
    multiply_tile(shared.ring, cursor, consumer, steps, products, [&] {
      row_terms.set(prefilter, thread, next.upper);
      row_terms.set(prefilter, thread + kWarpgroupSize, next.lower);
      queries = next.queries;
      first_row = next.upper.row - thread;
      // Load a whole item ahead, as short rows are multiplied sooner than a load returns.
      next = load_facts<Element>(prefilter, item + grid_size(), width);
    });
    run_epilogue<kScalesByRow>(products.values, row_terms, 0, queries, first_row, sink);
  }
  sink.flush();
}

template <class Element, bool kScalesByRow, class Sink>
NEARFIELD_KERNEL(kThreads, 1)
void prefilter_kernel(const NEARFIELD_ARGUMENTS GemmArgs args) {
  static_assert(kSharedBytes<Element, Sink> <= 227 << 10);
  auto& shared = *shared_at<Shared<Element>>(0);
  // The smallest batches leave the second warpgroup with nothing to do.
  const unsigned consumers =
      args.prefilter.scan.queries.count > kConsumerWarps / kConsumers ? kConsumers : 1;
  run_block(args, shared.ring, consumers, [&](unsigned consumer) {
    consume<Element, kScalesByRow, Sink>(args.prefilter, shared, consumer);
  });
}

template <class Element, bool kScalesByRow, class Sink>
Launch launch_with() {
  return {"filter_hopper", entry_point<prefilter_kernel<Element, kScalesByRow, Sink>>(), kThreads,
          kSharedBytes<Element, Sink>, true};
}

}  // namespace

void prefilter(Launcher& launcher, const PrefilterArgs& args, const RowMaps& row_maps) {
  const Launch launch = for_prefilter(args, [&](auto element, auto scales_by_row) {
    using Element = decltype(element);
    constexpr bool kScalesByRow = decltype(scales_by_row)::value;
    return args.query_tiles() == 1 ? launch_with<Element, kScalesByRow, Outbox<Element>>()
                                   : launch_with<Element, kScalesByRow, BundleQueue>();
  });
  const RowMaps rows = args.expanded != nullptr ? RowMaps{map_expanded(args), nullptr} : row_maps;
  launcher.run(launch, args.items(),
               GemmArgs{.rows = rows,
                        .queries = map_operands(args, queries_per_warp(args), kConsumerWarps),
                        .prefilter = args});
}

}  // namespace nearfield::gpu::hopper
