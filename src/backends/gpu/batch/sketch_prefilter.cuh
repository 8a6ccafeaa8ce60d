// The prefilter on sketches: an int8 GEMM in which the queries stay and the rows stream past.
//
// A block keeps a tile of queries in shared memory. Each *crew* of 32 lanes takes 16 rows at a
// time, a *strip*, straight from global memory into the tensor cores' operand registers, where it
// merges the two planes. So the rows need no shared memory and the crews no barrier.
//
// In the accumulators, lane i has the rows i / 4 and eight more and, of every eight queries, the
// two from i % 4 * 2. The epilogue keeps one bit of each test, and picks out the few that pass.
#pragma once

#include <cstdint>
#include <utility>

#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/batch/sketch_prefilter.h"
#include "backends/gpu/sketch/products.cuh"

namespace nearfield::gpu {

inline constexpr unsigned kCrewSize = 32;
inline constexpr unsigned kStripRows = 16;
inline constexpr unsigned kChunkPieces = kChunkBytes / kPieceBytes;

/// A chunk of a strip as int8: the left operands of four matrix instructions.
struct Fragments {
  Piece steps[4];
};

/// Where a piece of a query's chunk is in shared memory, in the tensor cores' 128-byte swizzle.
template <unsigned kQueries>
NEARFIELD_DEVICE Piece* operand_piece(std::uint32_t chunk, unsigned query, unsigned piece) {
  return shared_at<Piece>(0) + (chunk * kQueries + query) * kChunkPieces + (piece ^ query % 8);
}

/// This lane's two rows of a strip. The last tile stands in for those past the end of the phase.
struct Strip {
  NEARFIELD_DEVICE Strip(const PrefilterArgs& args, std::uint32_t index) {
    constexpr unsigned kStripsPerTile = kTileRows / kStripRows;
    const Tile tile = tile_at(args, lesser(index / kStripsPerTile, args.phase.tiles - 1));
    block = tile.block;
    offset = tile.offset + index % kStripsPerTile * kStripRows + thread_index() % kCrewSize / 4;
  }

  /// `which` is 0 or 1.
  [[nodiscard]] NEARFIELD_DEVICE bool has(unsigned which) const {
    return offset + 8 * which < block.rows;
  }
  /// The row's place in its block. The last row stands in for those past the end.
  [[nodiscard]] NEARFIELD_DEVICE std::size_t place(unsigned which) const {
    return lesser(offset + 8 * which, block.rows - 1);
  }

  BlockView block;
  std::uint32_t offset;
};

/// Loads a crew's chunks in order, running on from one strip into the next.
class ChunkLoader {
 public:
  /// The crew has every `step`-th strip from `first` on.
  NEARFIELD_DEVICE ChunkLoader(const SketchPrefilterArgs& args, std::uint32_t first,
                               std::uint32_t step)
      : args_(args.prefilter), streams_(args.streams_rows), next_strip_(first), step_(step) {
    start_strip();
    load();
  }

  /// Returns the next chunk as int8, and starts to load the one after.
  [[nodiscard]] NEARFIELD_DEVICE Fragments next() {
    Fragments merged;
    NEARFIELD_UNROLL
    for (unsigned step = 0; step < 4; ++step) {
      NEARFIELD_UNROLL
      for (unsigned row = 0; row < 2; ++row) {
        const std::uint32_t upper = high_[row].words[step] ^ 0x8888'8888U;  // Subtracts 128.
        const std::uint32_t lower = low_[row].words[step];
        merged.steps[step].words[row] = select_bits(kNibbles, lower, upper);
        merged.steps[step].words[2 + row] = select_bits(kNibbles, lower >> 4, upper << 4);
      }
    }
    if (at_ >= args_.scan.table.plane_bytes) {
      start_strip();
    }
    load();
    return merged;
  }

 private:
  NEARFIELD_DEVICE void start_strip() {
    const Strip strip(args_, next_strip_);
    next_strip_ += step_;
    NEARFIELD_UNROLL
    for (unsigned row = 0; row < 2; ++row) {
      rows_[row] = strip.block.high + strip.place(row) * args_.scan.table.plane_bytes;
    }
    to_low_plane_ = strip.block.low - strip.block.high;
    at_ = 0;
    if (!streams_ && thread_index() % kCrewSize == 0 && strip.has(0)) {
      const std::uint32_t bytes =
          lesser(kStripRows, strip.block.rows - strip.offset) * args_.scan.table.plane_bytes;
      prefetch_range(rows_[0], bytes);
      prefetch_range(rows_[0] + to_low_plane_, bytes);
    }
  }

  /// A row's last piece stands in for those past its end, which meet zeros in the targets.
  NEARFIELD_DEVICE void load() {
    const std::uint32_t own =
        lesser(at_ + thread_index() % 4 * kPieceBytes, args_.scan.table.plane_bytes - kPieceBytes);
    NEARFIELD_UNROLL
    for (unsigned row = 0; row < 2; ++row) {
      high_[row] = load_piece(rows_[row] + own, streams_);
      low_[row] = load_piece(rows_[row] + own + to_low_plane_, streams_);
    }
    at_ += kQuadBytes;
  }

  const PrefilterArgs& args_;
  bool streams_;
  std::uint32_t next_strip_;
  std::uint32_t step_;
  const std::byte* rows_[2] = {};
  std::ptrdiff_t to_low_plane_ = 0;
  std::uint32_t at_ = 0;
  Piece high_[2] = {};
  Piece low_[2] = {};
};

/// Buffers a warp's candidates in shared memory, so that their atomics are in flight together.
class ListingQueue {
 public:
  NEARFIELD_DEVICE ListingQueue(const PrefilterArgs& args, Listing* memory)
      : args_(args), listings_(memory + 2 * kWarpSize * warp_index()) {}

  NEARFIELD_DEVICE void take(const Listing& listing, bool passes) {
    const LaneMask passing = ballot(passes);
    if (passes) {
      listings_[size_ + lanes_before(passing)] = listing;
    }
    size_ += count_lanes(passing);
    if (size_ >= kWarpSize) {
      flush();
    }
  }

  /// Empties the queue into the lists, or takes a warp's worth from its end.
  NEARFIELD_DEVICE void flush() {
    sync_warp();
    const unsigned count = lesser(size_, kWarpSize);
    size_ -= count;
    if (lane_index() < count) {
      const Listing listing = listings_[size_ + lane_index()];
      const std::uint32_t slot = atomic_add(&args_.list_sizes[listing.query].keys, 1);
      if (slot < args_.capacity) {
        args_.list(listing.query)[slot] = listing.candidate;
      }
    }
    sync_warp();
  }

 private:
  const PrefilterArgs& args_;
  Listing* listings_;
  unsigned size_ = 0;
};

/// One of kCount products from the flat index kFirst on, by a tree of selects: registers cannot be
/// indexed.
template <unsigned kFirst, unsigned kCount, unsigned kColumns>
NEARFIELD_DEVICE std::int32_t pick_product(const std::int32_t (&products)[kColumns][4],
                                           unsigned index) {
  if constexpr (kCount == 1) {
    return products[kFirst / 4][kFirst % 4];
  } else {
    const std::int32_t lower = pick_product<kFirst, kCount / 2>(products, index);
    const std::int32_t upper = pick_product<kFirst + kCount / 2, kCount / 2>(products, index);
    return (index & kCount / 2) != 0 ? upper : lower;
  }
}

/// What the epilogue needs of a strip besides its products. It is loaded before the multiplication.
struct StripFacts {
  NEARFIELD_DEVICE StripFacts(const ScanView& scan, const Strip& strip)
      : first_row(strip.block.first_row + strip.offset) {
    NEARFIELD_UNROLL
    for (unsigned which = 0; which < 2; ++which) {
      factors[which] = load_factors(strip.block.factors + strip.place(which));
      mask_words[which] = strip.has(which) ? ~0U : 0;
      if (scan.mask != nullptr && strip.has(which)) {
        mask_words[which] = scan.mask[row(which) / 32];
      }
    }
  }

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t row(unsigned which) const {
    return first_row + 8 * which;
  }
  [[nodiscard]] NEARFIELD_DEVICE bool is_eligible(unsigned which) const {
    return (mask_words[which] >> row(which) % 32 & 1) != 0;
  }

  std::uint32_t first_row;
  compute::SketchFactors factors[2];
  std::uint32_t mask_words[2];
};

/// Lists the products that pass their cuts. A word of bits stands for kCount of them.
template <unsigned kColumns>
NEARFIELD_DEVICE void list_passing(const ScanView& scan,
                                   const std::int32_t (&products)[kColumns][4],
                                   const StripFacts& facts, const compute::SketchCut* cuts,
                                   std::uint32_t first_query, ListingQueue& queue) {
  constexpr unsigned kCount = 4 * kColumns < 32 ? 4 * kColumns : 32;
  const unsigned own_query = thread_index() % 4 * 2;
  const auto query_of = [&](unsigned index) { return index / 4 * 8 + own_query + index % 2; };
  compute::SketchRow rows[2];
  float terms[2];
  NEARFIELD_UNROLL
  for (unsigned which = 0; which < 2; ++which) {
    rows[which] = facts.factors[which].at(compute::Precision::kFine, scan.table.error_unit);
    terms[which] = compute::SketchCut::term(scan.table.metric, rows[which]);
  }
  const std::uint32_t eligible =
      ((facts.is_eligible(0) ? 0x3333'3333U : 0) | (facts.is_eligible(1) ? 0xCCCC'CCCCU : 0)) >>
      (32 - kCount);

  std::uint32_t passing[4 * kColumns / kCount];
  NEARFIELD_UNROLL
  for (unsigned word = 0; word < 4 * kColumns / kCount; ++word) {
    std::uint32_t failing = 0;
    NEARFIELD_UNROLL
    for (unsigned bit = 0; bit < kCount; ++bit) {
      const unsigned index = word * kCount + kCount - 1 - bit;
      const compute::SketchRow& row = rows[index % 4 / 2];
      const compute::SketchCut cut = cuts[query_of(index)];
      failing = shift_in_sign(failing, cut.margin(products[index / 4][index % 4], row.scale,
                                                  row.error, terms[index % 4 / 2]));
    }
    passing[word] = ~failing & eligible;
  }

  const auto list_word = [&]<unsigned kWord>() {
    for (std::uint32_t bits = passing[kWord]; any_lane(bits != 0); bits &= bits - 1) {
      const unsigned bit = first_lane(bits | 1U << (kCount - 1));
      const std::uint32_t query = first_query + query_of(kWord * kCount + bit);
      const std::int32_t product = pick_product<kWord * kCount, kCount>(products, bit);
      queue.take({make_candidate(product, facts.row(bit % 4 / 2)), query},
                 bits != 0 && query < scan.queries.count);
    }
  };
  [&]<unsigned... kWords>(std::integer_sequence<unsigned, kWords...>) {
    (list_word.template operator()<kWords>(), ...);
  }(std::make_integer_sequence<unsigned, 4 * kColumns / kCount>());
}

/// The first phase has no cuts yet, so each product has its own place in its list.
template <unsigned kColumns>
NEARFIELD_DEVICE void list_all(const PrefilterArgs& args,
                               const std::int32_t (&products)[kColumns][4], const StripFacts& facts,
                               std::uint32_t strip, std::uint32_t first_query) {
  const std::uint32_t own_query = first_query + thread_index() % 4 * 2;
  compute::Key* slots = args.list(own_query) + args.phase.skipped * kTileRows + strip * kStripRows +
                        thread_index() % kCrewSize / 4;
  NEARFIELD_UNROLL
  for (unsigned index = 0; index < 4 * kColumns; ++index) {
    const unsigned query = index / 4 * 8 + index % 2;
    const unsigned which = index % 4 / 2;
    if (own_query + query < args.scan.queries.count) {
      slots[query * args.capacity + 8 * which] =
          make_candidate(products[index / 4][index % 4],
                         facts.is_eligible(which) ? facts.row(which) : compute::kNoRow);
    }
  }
}

/// Copies a tile of queries and their cuts to shared memory. The whole block calls it.
template <class Multiplier>
NEARFIELD_DEVICE void load_queries(const SketchPrefilterArgs& args, std::uint32_t first_query,
                                   compute::SketchCut* cuts) {
  constexpr unsigned kQueries = Multiplier::kQueries;
  const std::uint32_t count = args.prefilter.scan.queries.count;
  sync_block();
  for (std::uint32_t i = thread_index(); i < args.chunks() * kQueries * kChunkPieces;
       i += block_size()) {
    const unsigned piece = i % kChunkPieces;
    const unsigned query = i / kChunkPieces % kQueries;
    const std::uint32_t chunk = i / kChunkPieces / kQueries;
    const bool exists = first_query + query < count;
    copy_async(
        operand_piece<kQueries>(chunk, query, piece),
        args.operand(exists ? first_query + query : 0) + chunk * kChunkBytes + piece * kPieceBytes,
        exists);
  }
  commit_copies();
  for (unsigned query = thread_index(); query < kQueries; query += block_size()) {
    cuts[query] = first_query + query < count ? args.cuts[first_query + query] : closed_cut();
  }
  wait_copies<0>();
  Multiplier::publish_operands();
  sync_block();
}

/// Multiplies this crew's strips with the block's queries.
template <class Multiplier>
NEARFIELD_DEVICE void multiply_strips(const SketchPrefilterArgs& args, std::uint32_t first_query,
                                      const compute::SketchCut* cuts, ListingQueue& queue) {
  const PrefilterArgs& prefilter = args.prefilter;
  const std::uint32_t chunks = args.chunks();
  // Four crews at a time go to each block, as they may have to multiply together.
  const std::uint32_t blocks = grid_size() / args.sharing_blocks;
  const std::uint32_t step = blocks * (Multiplier::kThreads / kCrewSize);
  const unsigned crew = shuffle(thread_index() / kCrewSize, lane_index() / kCrewSize * kCrewSize);
  std::uint32_t index = (crew / 4 * blocks + block_index() / args.sharing_blocks) * 4 + crew % 4;

  Multiplier multiplier;
  ChunkLoader loader(args, index, step);
  for (; index < prefilter.phase.tiles * (kTileRows / kStripRows); index += step) {
    const StripFacts facts(prefilter.scan, Strip(prefilter, index));
    NEARFIELD_NO_UNROLL
    for (std::uint32_t chunk = 0; chunk < chunks; ++chunk) {
      multiplier.multiply(loader.next(), chunk);
    }
    if (prefilter.phase.growth == 0) {
      list_all(prefilter, multiplier.products, facts, index, first_query);
    } else {
      list_passing(prefilter.scan, multiplier.products, facts, cuts, first_query, queue);
    }
  }
}

/// A Multiplier has kQueries, kThreads and kBlocks. `multiply` adds a chunk to its `products`, or
/// sets them from the first. `publish_operands` follows a thread's writes to the queries in shared
/// memory.
template <class Multiplier>
NEARFIELD_KERNEL(Multiplier::kThreads, Multiplier::kBlocks)
void sketch_prefilter_kernel(const NEARFIELD_ARGUMENTS SketchPrefilterArgs args) {
  constexpr unsigned kQueries = Multiplier::kQueries;
  auto* cuts = shared_at<compute::SketchCut>(args.chunks() * kQueries * kChunkBytes);
  ListingQueue queue(args.prefilter, reinterpret_cast<Listing*>(cuts + kQueries));
  await_previous_kernel();
  if (*args.prefilter.has_open_queries != 0) {
    return;
  }
  for (std::uint32_t first_query = block_index() % args.sharing_blocks * kQueries;
       first_query < args.prefilter.scan.queries.count;
       first_query += args.sharing_blocks * kQueries) {
    load_queries<Multiplier>(args, first_query, cuts);
    multiply_strips<Multiplier>(args, first_query, cuts, queue);
  }
  queue.flush();
}

template <class Multiplier>
SketchKernel sketch_kernel_with(const TableView& table) {
  return {.launch = {.name = "sketch_filter",
                     .entry = entry_point<sketch_prefilter_kernel<Multiplier>>(),
                     .threads = Multiplier::kThreads,
                     .shared_memory =
                         sketch_prefilter_bytes(table, Multiplier::kQueries, Multiplier::kThreads),
                     .starts_early = true},
          .queries = Multiplier::kQueries};
}

}  // namespace nearfield::gpu
