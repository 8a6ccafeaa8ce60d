// Hopper's GEMM with MaxSim's epilogue.
#include <algorithm>
#include <bit>

#include "backends/gpu/batch/hopper/gemm.cuh"
#include "backends/gpu/maxsim/maxima.cuh"

namespace nearfield::gpu::hopper {
namespace {

using namespace gemm;  // NOLINT(google-build-using-namespace)

struct Args {
  GemmArgs gemm;
  MaximaView step;
  /// A few vectors fill their tile several times over, and the copies share out the epilogue's
  /// groups of rows. Each copy takes this many warps.
  std::uint32_t warps_per_copy;
};

struct Shared {
  Ring ring;
  /// Double-buffered: a warp may write the next tile's rows while another reads these.
  OwnedRows<kTileRows> rows[kConsumers][2];
};

/// What the epilogue needs for an item, besides the products.
struct Facts {
  QueryPair vectors;
  OwnedRow upper;
  OwnedRow lower;
};

NEARFIELD_DEVICE Facts load_facts(const Args& args, unsigned item) {
  const PrefilterArgs& gemm = args.gemm.prefilter;
  const MaximaView& step = args.step;
  const unsigned thread = thread_index() % kWarpgroupSize;
  const unsigned warp = warp_index() & (args.warps_per_copy - 1);
  const Tile tile = tile_of(gemm, lesser(item, gemm.items() - 1));
  return {query_pair(gemm, tile.first_query + warp * kEpilogueQueries),
          OwnedRow::load(gemm, step, tile, thread),
          OwnedRow::load(gemm, step, tile, thread + kWarpgroupSize)};
}

template <class Element>
NEARFIELD_KERNEL(kThreads, 1)
void maxima_kernel(const NEARFIELD_ARGUMENTS Args args) {
  Shared& shared = *shared_at<Shared>(0);
  const PrefilterArgs& gemm = args.gemm.prefilter;
  run_block(args.gemm, shared.ring, kConsumers, [&](unsigned consumer) {
    const unsigned thread = thread_index() % kWarpgroupSize;
    // A tile has as many groups as warps.
    const std::uint32_t groups = ((1U << args.warps_per_copy) - 1)
                                 << (shuffle(warp_index(), 0) & ~(args.warps_per_copy - 1));
    Products<Element> products{};
    Cursor cursor;
    unsigned turn = 0;
    Facts next = load_facts(args, block_index());
    for (unsigned item = block_index(); item < gemm.items(); item += grid_size(), turn ^= 1) {
      OwnedRows<kTileRows>& rows = shared.rows[consumer][turn];
      QueryPair vectors;
      multiply_tile(shared.ring, cursor, consumer, step_count(gemm), products, [&] {
        rows.set(gemm, args.step, thread, next.upper);
        rows.set(gemm, args.step, thread + kWarpgroupSize, next.lower);
        vectors = next.vectors;
        next = load_facts(args, item + grid_size());
      });
      gpu::raise_maxima(gemm, args.step, products.values, rows, 0, vectors, groups);
    }
  });
}

}  // namespace

void raise_maxima(Launcher& launcher, const PrefilterArgs& args, const MaximaView& step,
                  const RowMaps& row_maps) {
  const void* entry = for_float_element(args.scan.table.storage, [](auto element) {
    return entry_point<maxima_kernel<decltype(element)>>();
  });
  const std::uint32_t warps_per_copy =
      std::min(std::bit_ceil(ceil_div(args.scan.queries.count, kEpilogueQueries)), kConsumerWarps);
  launcher.run({"maxima_hopper", entry, kThreads, sizeof(Shared)}, args.items(),
               Args{.gemm = {.rows = row_maps,
                             .queries = map_operands(args, kEpilogueQueries, warps_per_copy),
                             .prefilter = args,
                             .query_copies = kConsumerWarps / warps_per_copy},
                    .step = step,
                    .warps_per_copy = warps_per_copy});
}

}  // namespace nearfield::gpu::hopper
