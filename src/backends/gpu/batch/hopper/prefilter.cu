// The prefilter for Hopper: a persistent, warp-specialised GEMM. One block on each multiprocessor
// works through the phase's tiles of 128 queries by 256 rows. Blocks that run side by side take the
// same rows, so each row leaves memory once.
//
// One producer thread keeps a ring of stages full by TMA. Two consumer warpgroups each multiply
// half of the queries; they drift apart, so that one runs its epilogue while the other has the
// tensor cores.
#include <type_traits>

#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/batch/hopper/instructions.cuh"
#include "backends/gpu/batch/hopper/outbox.cuh"

namespace nearfield::gpu::hopper {
namespace {

constexpr unsigned kStages = 4;
constexpr unsigned kConsumers = 2;
constexpr unsigned kConsumerQueries = kTileQueries / kConsumers;
constexpr unsigned kThreads = (kConsumers + 1) * kWarpgroupSize;

struct alignas(1024) Stage {
  std::byte rows[kTileRows * kStepBytes];
  std::byte queries[kTileQueries * kStepBytes];
};

template <class Element>
struct Shared {
  Stage stages[kStages];
  RowTerms<Element, kTileRows> row_terms[kConsumers][2];
  Barrier full[kStages];
  Barrier empty[kStages];
};

/// Each consumer warp's sink has its memory after the rest.
template <class Element, class Sink>
constexpr std::size_t kSharedBytes =
    sizeof(Shared<Element>) + kConsumerWarps * sizeof(typename Sink::Memory);

struct Args {
  RowMaps rows;
  TensorMap queries;
  PrefilterArgs prefilter;
};

/// A position in the ring of stages.
struct Cursor {
  unsigned stage = 0;
  unsigned parity = 0;

  NEARFIELD_DEVICE void advance() {
    stage = (stage + 1) % kStages;
    parity ^= stage == 0 ? 1 : 0;
  }
};

NEARFIELD_DEVICE unsigned step_count(const PrefilterArgs& prefilter) {
  return ceil_div(prefilter.scan.table.operand_bytes(), kStepBytes);
}

template <class Element>
NEARFIELD_DEVICE void produce(const Args& args, Shared<Element>& shared) {
  const bool one_map = args.rows.all == nullptr;
  const unsigned steps = step_count(args.prefilter);
  Cursor cursor;
  const unsigned items = args.prefilter.live_items();
  for (unsigned item = block_index(); item < items; item += grid_size()) {
    const Tile tile = tile_of(args.prefilter, item);
    const TensorMap* rows = one_map ? &args.rows.first : args.rows.all + tile.block.index;
    const unsigned first_row =
        args.prefilter.expanded != nullptr ? tile.index * kTileRows : tile.offset;
    for (unsigned step = 0; step < steps; ++step, cursor.advance()) {
      Stage& stage = shared.stages[cursor.stage];
      Barrier& full = shared.full[cursor.stage];
      shared.empty[cursor.stage].wait(cursor.parity ^ 1);
      full.arrive_and_expect(sizeof(Stage));
      load_box(stage.rows, rows, step, first_row, 0, full);
      load_box(stage.queries, &args.queries, step, 0, tile.first_query / kEpilogueQueries, full);
    }
  }
}

template <class Element>
NEARFIELD_DEVICE void release(Shared<Element>& shared, unsigned stage) {
  if (lane_index() == 0) {
    shared.empty[stage].arrive();
  }
}

/// Starts the multiplications of the next stage, once it is full.
template <class Element>
NEARFIELD_DEVICE void multiply_stage(Shared<Element>& shared, Cursor cursor, unsigned consumer,
                                     bool accumulate, Products<Element>& products) {
  const Stage& stage = shared.stages[cursor.stage];
  const auto queries = describe_operand(stage.queries + consumer * kConsumerQueries * kStepBytes);
  const auto rows = describe_operand(stage.rows);
  shared.full[cursor.stage].wait(cursor.parity);
  open_multiplies();
  NEARFIELD_UNROLL
  for (unsigned piece = 0; piece < kStepBytes / sizeof(Piece); piece += 2) {
    products.multiply(queries + piece, rows + piece, accumulate || piece > 0);
  }
  commit_multiplies();
}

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
    products.pin();
    multiply_stage<Element>(shared, cursor, consumer, false, products);

    // Double-buffered: a warp may write the next tile's terms while another reads these.
    auto& row_terms = shared.row_terms[consumer][turn];
    row_terms.set(prefilter, thread, next.upper);
    row_terms.set(prefilter, thread + kWarpgroupSize, next.lower);
    const QueryPair queries = next.queries;
    const std::uint32_t first_row = next.upper.row - thread;
    // Load a whole item ahead, as short rows are multiplied sooner than a load returns.
    next = load_facts<Element>(prefilter, item + grid_size(), width);

    for (unsigned step = 1; step < steps; ++step) {
      const unsigned previous = cursor.stage;
      cursor.advance();
      multiply_stage<Element>(shared, cursor, consumer, true, products);
      wait_multiplies<1>();
      release(shared, previous);
    }
    sync_warpgroup(1 + consumer);
    wait_multiplies<0>();
    products.pin();
    release(shared, cursor.stage);
    cursor.advance();

    run_epilogue<kScalesByRow>(products.values, row_terms, 0, queries, first_row, sink);
  }
  sink.flush();
}

template <class Element, bool kScalesByRow, class Sink>
NEARFIELD_KERNEL(kThreads, 1)
void prefilter_kernel(const NEARFIELD_ARGUMENTS Args args) {
  static_assert(kSharedBytes<Element, Sink> <= 227 << 10);
  auto& shared = *shared_at<Shared<Element>>(0);
  // The smallest batches leave the second warpgroup with nothing to do.
  const unsigned consumers =
      args.prefilter.scan.queries.count > kConsumerWarps / kConsumers ? kConsumers : 1;
  if (thread_index() == 0) {
    for (unsigned stage = 0; stage < kStages; ++stage) {
      shared.full[stage].init(1);
      shared.empty[stage].init(consumers * kWarpgroupSize / kWarpSize);
    }
    publish_shared_memory();
  }
  await_previous_kernel();
  if (args.prefilter.is_needless()) {
    return;
  }
  const unsigned maps = args.rows.all != nullptr ? args.prefilter.scan.table.block_count : 0;
  for (unsigned map = thread_index(); map < maps; map += kThreads) {
    acquire_map(args.rows.all + map);
  }
  sync_block();

  // The shuffle tells the compiler that the whole warp takes one branch.
  const unsigned warpgroup = shuffle(thread_index() / kWarpgroupSize, 0);
  if (warpgroup == kConsumers) {
    shrink_registers<40>();
    if (thread_index() % kWarpgroupSize == 0) {
      produce(args, shared);
    }
  } else {
    grow_registers<232>();
    if (warpgroup < consumers) {
      consume<Element, kScalesByRow, Sink>(args.prefilter, shared, warpgroup);
    }
  }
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
               Args{.rows = rows, .queries = map_operands(args), .prefilter = args});
}

}  // namespace nearfield::gpu::hopper
