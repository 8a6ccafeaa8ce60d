// The portable GEMM with MaxSim's epilogue.
#include "backends/gpu/batch/gemm.cuh"
#include "backends/gpu/maxsim/maxima.cuh"

namespace nearfield::gpu {
namespace {

using namespace gemm;  // NOLINT(google-build-using-namespace)

struct Args {
  PrefilterArgs gemm;
  MaximaView step;
};

struct Shared {
  Stage stages[kStages];
  OwnedRows<kPatchRows> rows;
};

template <class Element>
NEARFIELD_KERNEL(kThreads, 2)
void maxima_kernel(const NEARFIELD_ARGUMENTS Args args) {
  Shared& shared = *shared_at<Shared>(0);
  Pipeline<Element> pipeline(args.gemm, shared.stages);
  for (unsigned patch = block_index(); patch < args.gemm.items() * kPatchesPerTile;
       patch += grid_size()) {
    const Tile tile = patch_of(args.gemm, patch);
    const OwnedRow row = OwnedRow::load(args.gemm, args.step, tile, thread_index() % kPatchRows);
    const std::uint32_t first_vector = tile.first_query + crew_query();
    const bool has_vectors = first_vector < args.gemm.scan.queries.count;

    Products<Element> products = {};
    pipeline.multiply_patch(has_vectors, products);

    if (thread_index() < kPatchRows) {
      shared.rows.set(args.gemm, args.step, thread_index(), row);
    }
    sync_block();
    if (has_vectors) {
      raise_maxima(args.gemm, args.step, products[0], shared.rows, crew_row(),
                   query_pair(args.gemm, first_vector));
      raise_maxima(args.gemm, args.step, products[1], shared.rows, crew_row(),
                   query_pair(args.gemm, first_vector + 16));
    }
  }
}

}  // namespace

void raise_maxima_portably(Launcher& launcher, const PrefilterArgs& args, const MaximaView& step) {
  const void* entry = for_float_element(args.scan.table.storage, [](auto element) {
    return entry_point<maxima_kernel<decltype(element)>>();
  });
  launcher.run({"maxima", entry, kThreads, sizeof(Shared)},
               std::size_t{args.items()} * kPatchesPerTile, Args{args, step});
}

}  // namespace nearfield::gpu
