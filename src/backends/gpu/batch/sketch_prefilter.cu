// The prefilter on sketches for any GPU, with warp-wide matrix instructions where it has them.
#include "backends/gpu/batch/sketch_prefilter.cuh"

#if defined(NEARFIELD_TENSOR_CORES)
#include "backends/gpu/platform/cuda/tensor_cores.cuh"
#endif

namespace nearfield::gpu {
namespace {

struct CrewMultiplier {
  static constexpr unsigned kQueries = kPortableSketchQueries;
  static constexpr unsigned kThreads = 256;
  static constexpr unsigned kBlocks = 2;

  NEARFIELD_DEVICE static void publish_operands() {}

  NEARFIELD_DEVICE void multiply(const Fragments& rows, std::uint32_t next_chunk) {
    chunk = next_chunk;
    NEARFIELD_UNROLL
    for (unsigned index = 0; index < kQueries / 2; ++index) {
      products[index / 4][index % 4] = chunk == 0 ? 0 : products[index / 4][index % 4];
    }
    add_products(rows);
  }

#if defined(NEARFIELD_TENSOR_CORES)
  NEARFIELD_DEVICE void add_products(const Fragments& rows) {
    if constexpr (kHasTensorCores<Code>) {
      NEARFIELD_UNROLL
      for (unsigned column = 0; column < kQueries / 8; ++column) {
        NEARFIELD_UNROLL
        for (unsigned step = 0; step < 4; step += 2) {
          const Piece queries = load_matrices(operand_piece<kQueries>(
              chunk, 8 * column + lane_index() % 8, 2 * step + lane_index() / 8));
          multiply_add<Code>(products[column], rows.steps[step], queries.words[0],
                             queries.words[1]);
          multiply_add<Code>(products[column], rows.steps[step + 1], queries.words[2],
                             queries.words[3]);
        }
      }
    } else {
      multiply_by_lanes(rows);
    }
  }
#else
  NEARFIELD_DEVICE void add_products(const Fragments& rows) { multiply_by_lanes(rows); }
#endif

  NEARFIELD_DEVICE void multiply_by_lanes(const Fragments& rows) {
    NEARFIELD_UNROLL
    for (unsigned piece = 0; piece < kChunkPieces; ++piece) {
      multiply_piece(rows.steps[piece / 2], piece);
    }
  }

  /// Each of four lanes has a word of this piece of their two rows.
  NEARFIELD_DEVICE void multiply_piece(const Piece& step, unsigned piece) {
    Piece rows[2];
    NEARFIELD_UNROLL
    for (unsigned word = 0; word < 8; ++word) {
      rows[word / 4].words[word % 4] =
          shuffle(step.words[piece % 2 * 2 + word / 4], lane_index() / 4 * 4 + word % 4);
    }
    NEARFIELD_UNROLL
    for (unsigned index = 0; index < kQueries / 2; ++index) {
      const Piece query = *operand_piece<kQueries>(
          chunk, index / 4 * 8 + thread_index() % 4 * 2 + index % 2, piece);
      std::int32_t& sum = products[index / 4][index % 4];
      NEARFIELD_UNROLL
      for (unsigned word = 0; word < 4; ++word) {
        sum = compute::add_product(rows[index % 4 / 2].words[word], query.words[word], sum);
      }
    }
  }

  std::int32_t products[kQueries / 8][4] = {};
  std::uint32_t chunk = 0;
};

}  // namespace

SketchKernel portable_sketch_kernel(const TableView& table) {
  return sketch_kernel_with<CrewMultiplier>(table);
}

}  // namespace nearfield::gpu
