// The GEMM of queries and rows for Hopper, persistent and warp-specialised. One block on each
// multiprocessor works through the phase's tiles of 128 queries by 256 rows. Blocks that run side
// by side take the same rows, so each row leaves memory once.
//
// One producer thread keeps a ring of stages full by TMA. Two consumer warpgroups each multiply
// half of the queries; they drift apart, so that one runs its epilogue while the other has the
// tensor cores.
#pragma once

#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/batch/hopper/instructions.cuh"

namespace nearfield::gpu::hopper::gemm {

inline constexpr unsigned kStages = 4;
inline constexpr unsigned kConsumers = 2;
inline constexpr unsigned kConsumerQueries = kTileQueries / kConsumers;
inline constexpr unsigned kThreads = (kConsumers + 1) * kWarpgroupSize;

struct alignas(1024) Stage {
  std::byte rows[kTileRows * kStepBytes];
  std::byte queries[kTileQueries * kStepBytes];
};

/// It starts the block's shared memory.
struct Ring {
  Stage stages[kStages];
  Barrier full[kStages];
  Barrier empty[kStages];
};

struct GemmArgs {
  RowMaps rows;
  TensorMap queries;
  PrefilterArgs prefilter;
  unsigned query_copies = 1;  ///< How many times the box of `queries` fits into a tile.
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

NEARFIELD_DEVICE void produce(const GemmArgs& args, Ring& ring) {
  const bool one_map = args.rows.all == nullptr;
  const unsigned steps = step_count(args.prefilter);
  const unsigned box_bytes = kTileQueries * kStepBytes / args.query_copies;
  Cursor cursor;
  const unsigned items = args.prefilter.live_items();
  for (unsigned item = block_index(); item < items; item += grid_size()) {
    const Tile tile = tile_of(args.prefilter, item);
    const TensorMap* rows = one_map ? &args.rows.first : args.rows.all + tile.block.index;
    const unsigned first_row =
        args.prefilter.expanded != nullptr ? tile.index * kTileRows : tile.offset;
    for (unsigned step = 0; step < steps; ++step, cursor.advance()) {
      Stage& stage = ring.stages[cursor.stage];
      Barrier& full = ring.full[cursor.stage];
      ring.empty[cursor.stage].wait(cursor.parity ^ 1);
      full.arrive_and_expect(sizeof(Stage));
      load_box(stage.rows, rows, step, first_row, 0, full);
      NEARFIELD_NO_UNROLL
      for (unsigned at = 0; at < sizeof(stage.queries); at += box_bytes) {
        load_box(stage.queries + at, &args.queries, step, 0, tile.first_query / kEpilogueQueries,
                 full);
      }
    }
  }
}

NEARFIELD_DEVICE void release(Ring& ring, unsigned stage) {
  if (lane_index() == 0) {
    ring.empty[stage].arrive();
  }
}

/// Starts the multiplications of the next stage, once it is full.
template <class Element>
NEARFIELD_DEVICE void multiply_stage(Ring& ring, Cursor cursor, unsigned consumer, bool accumulate,
                                     Products<Element>& products) {
  const Stage& stage = ring.stages[cursor.stage];
  const auto queries = describe_operand(stage.queries + consumer * kConsumerQueries * kStepBytes);
  const auto rows = describe_operand(stage.rows);
  ring.full[cursor.stage].wait(cursor.parity);
  open_multiplies();
  NEARFIELD_UNROLL
  for (unsigned piece = 0; piece < kStepBytes / sizeof(Piece); piece += 2) {
    products.multiply(queries + piece, rows + piece, accumulate || piece > 0);
  }
  commit_multiplies();
}

/// Multiplies the consumer's next tile. `meanwhile` runs while the tensor cores work, and the whole
/// warpgroup sees what it writes to shared memory once this returns.
template <class Element, class Meanwhile>
NEARFIELD_DEVICE void multiply_tile(Ring& ring, Cursor& cursor, unsigned consumer, unsigned steps,
                                    Products<Element>& products, Meanwhile meanwhile) {
  products.pin();
  multiply_stage<Element>(ring, cursor, consumer, false, products);
  meanwhile();
  for (unsigned step = 1; step < steps; ++step) {
    const unsigned previous = cursor.stage;
    cursor.advance();
    multiply_stage<Element>(ring, cursor, consumer, true, products);
    wait_multiplies<1>();
    release(ring, previous);
  }
  sync_warpgroup(1 + consumer);
  wait_multiplies<0>();
  products.pin();
  release(ring, cursor.stage);
  cursor.advance();
}

/// The body of a kernel: starts the producer, and calls `consume(consumer)` in the first
/// `consumers` warpgroups.
template <class Consume>
NEARFIELD_DEVICE void run_block(const GemmArgs& args, Ring& ring, unsigned consumers,
                                Consume consume) {
  if (thread_index() == 0) {
    for (unsigned stage = 0; stage < kStages; ++stage) {
      ring.full[stage].init(1);
      ring.empty[stage].init(consumers * kWarpgroupSize / kWarpSize);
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
      produce(args, ring);
    }
  } else {
    grow_registers<232>();
    if (warpgroup < consumers) {
      consume(warpgroup);
    }
  }
}

}  // namespace nearfield::gpu::hopper::gemm
