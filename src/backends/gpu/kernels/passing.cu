// A warp counts one chunk of the mask. There are so few chunks that any warp which needs their
// total, or the count before a chunk, adds them up for itself.
#include "backends/gpu/kernels/passing.h"

#include "backends/gpu/kernels/scoring.cuh"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 256;

NEARFIELD_DEVICE std::size_t global_warp() { return global_index() / kWarpSize; }
NEARFIELD_DEVICE std::size_t global_warps() { return global_size() / kWarpSize; }

/// The bits of a mask's word that stand for rows below `rows`.
NEARFIELD_DEVICE std::uint32_t bits_below(std::size_t word, std::uint32_t rows) {
  if (word != rows / 32) {
    return word < rows / 32 ? ~0U : 0;
  }
  return (1U << (rows % 32)) - 1;
}

/// Calls `visit(word, bits)` in every lane, for a warp's worth of the chunk's words at a time.
template <class Visit>
NEARFIELD_DEVICE void for_words(const CountedMask& mask, std::size_t chunk, Visit visit) {
  for (std::uint32_t first = 0; first < mask.chunk_words; first += kWarpSize) {
    const std::size_t word = chunk * mask.chunk_words + first + lane_index();
    const std::uint32_t inside = bits_below(word, mask.rows);
    visit(word, inside != 0 ? mask.words[word] & inside : 0);
  }
}

NEARFIELD_DEVICE std::uint32_t count_before(const CountedMask& mask, std::size_t chunk) {
  std::uint32_t count = 0;
  for (std::uint32_t earlier = lane_index(); earlier < chunk; earlier += kWarpSize) {
    count += mask.counts[earlier];
  }
  return sum_warp(count);
}

NEARFIELD_KERNEL(kThreads, 1) void count_kernel(const NEARFIELD_ARGUMENTS CountedMask mask) {
  for (std::size_t chunk = global_warp(); chunk < mask.chunks; chunk += global_warps()) {
    std::uint32_t count = 0;
    for_words(mask, chunk,
              [&](std::size_t /*word*/, std::uint32_t bits) { count += count_lanes(bits); });
    count = sum_warp(count);
    if (lane_index() == 0) {
      mask.counts[chunk] = count;
    }
  }
}

NEARFIELD_KERNEL(kThreads, 1) void number_kernel(const NEARFIELD_ARGUMENTS GatherArgs args) {
  const CountedMask& mask = args.mask;
  const std::uint32_t total = count_before(mask, mask.chunks);
  const bool is_wanted = args.is_wanted == nullptr || *args.is_wanted != 0;
  const bool gathers = is_wanted && total <= args.room;
  if (global_index() == 0) {
    // A scan of no rows still has to write its empty results.
    *args.verdict = {.rows = gathers ? total : 0,
                     .gathered_tiles = gathers ? greater(ceil_div(total, kTileRows), 1U) : 0,
                     .table_tiles = is_wanted && !gathers ? args.table.tiles : 0};
  }
  for (std::size_t chunk = global_warp(); gathers && chunk < mask.chunks; chunk += global_warps()) {
    std::uint32_t next = count_before(mask, chunk);
    for_words(mask, chunk, [&](std::size_t word, std::uint32_t bits) {
      std::uint32_t place = next + sum_of_earlier_lanes(count_lanes(bits));
      for (; bits != 0; bits &= bits - 1) {
        args.numbers[place++] = static_cast<std::uint32_t>(word * 32 + first_lane(bits));
      }
      next = shuffle(place, kWarpSize - 1);
    });
  }
}

/// A team of adjacent lanes copies one row, a Unit at a time.
template <class Unit>
NEARFIELD_DEVICE void copy_rows(const GatherArgs& args, std::uint32_t count) {
  constexpr unsigned kTeam = 8;
  const TableView& table = args.table;
  const bool has_codes = compute::is_compressed(table.storage);
  const unsigned norm_floats = has_codes ? 2 : 1;
  const unsigned member = thread_index() % kTeam;
  for (std::size_t place = global_index() / kTeam; place < count; place += global_size() / kTeam) {
    const std::uint32_t row = args.numbers[place];
    const StoredRow stored = has_codes ? locate<Code>(table, row) : locate(table, row);
    const auto* from = reinterpret_cast<const Unit*>(stored.vector);
    auto* to = reinterpret_cast<Unit*>(args.vectors + place * table.row_bytes);
    for (std::uint32_t unit = member; unit < table.row_bytes / sizeof(Unit); unit += kTeam) {
      to[unit] = from[unit];
    }
    if (member < norm_floats) {
      args.norms[place * norm_floats + member] = stored.norm[member];
    }
  }
}

NEARFIELD_KERNEL(kThreads, 1) void gather_kernel(const NEARFIELD_ARGUMENTS GatherArgs args) {
  const std::uint32_t count = args.verdict->rows;
  for (std::size_t word = global_index(); word < ceil_div(args.room, 32); word += global_size()) {
    args.filled[word] = bits_below(word, count);
  }
  args.table.alignment == kPieceBytes ? copy_rows<Piece>(args, count)
                                      : copy_rows<std::uint16_t>(args, count);
}

struct RenumberArgs {
  ScanView scan;
  const std::uint32_t* numbers;

  [[nodiscard]] NEARFIELD_PORTABLE std::size_t slots() const {
    return scan.queries.count * scan.results.width;
  }
};

NEARFIELD_KERNEL(kThreads, 1) void renumber_kernel(const NEARFIELD_ARGUMENTS RenumberArgs args) {
  const std::size_t slots = args.scan.is_skipped() ? 0 : args.slots();
  for (std::size_t slot = global_index(); slot < slots; slot += global_size()) {
    std::int64_t& row = args.scan.results.rows[slot];
    if (row >= 0) {
      row = args.numbers[row];
    }
  }
}

NEARFIELD_KERNEL(kThreads, 1) void pick_kernel(const NEARFIELD_ARGUMENTS PickArgs args) {
  const auto total = static_cast<float>(count_before(args.mask, args.mask.chunks));
  const bool picks = total >= args.least && total < args.beyond;
  if (global_index() == 0 && (picks || args.is_new)) {
    args.list[0] = picks ? args.queries : 0;
  }
  for (std::size_t query = global_index(); picks && query < args.queries; query += global_size()) {
    args.list[1 + query] = static_cast<std::uint32_t>(query);
  }
}

NEARFIELD_KERNEL(kThreads, 1) void divert_kernel(const NEARFIELD_ARGUMENTS DivertArgs args) {
  if (global_index() == 0 && args.list[0] > args.most) {
    args.list[0] = 0;
    *args.flag = args.raised;
  }
}

/// The blocks that give each of the mask's chunks a warp.
std::size_t blocks_for(const Launcher& launcher, const CountedMask& mask) {
  return ceil_div(mask.chunks, kThreads / launcher.capabilities().warp_size);
}

}  // namespace

CountedMask count_passing(Launcher& launcher, const ScanView& scan, std::uint32_t* counts) {
  const std::uint32_t words = ceil_div(scan.table.rows, 32);
  const std::uint32_t chunk_words =
      round_up(ceil_div(words, CountedMask::kMostChunks), launcher.capabilities().warp_size);
  const CountedMask mask{.words = scan.mask,
                         .rows = scan.table.rows,
                         .chunk_words = chunk_words,
                         .chunks = ceil_div(words, chunk_words),
                         .counts = counts};
  launcher.run({"count_passing", entry_point<count_kernel>(), kThreads}, blocks_for(launcher, mask),
               mask);
  return mask;
}

void gather_passing(Launcher& launcher, const GatherArgs& args) {
  constexpr unsigned kRowsPerBlock = 32;
  launcher.run({"number_passing", entry_point<number_kernel>(), kThreads},
               blocks_for(launcher, args.mask), args);
  launcher.run({"gather_passing", entry_point<gather_kernel>(), kThreads},
               ceil_div(args.room, kRowsPerBlock), args);
}

void renumber_results(Launcher& launcher, const ScanView& gathered, const std::uint32_t* numbers) {
  const RenumberArgs args{gathered, numbers};
  launcher.run({"renumber", entry_point<renumber_kernel>(), kThreads},
               ceil_div(args.slots(), kThreads), args);
}

void pick_all_by_count(Launcher& launcher, const PickArgs& args) {
  launcher.run({"pick_queries", entry_point<pick_kernel>(), kThreads},
               ceil_div(args.queries, kThreads), args);
}

void divert_long_list(Launcher& launcher, const DivertArgs& args) {
  launcher.run({"divert_queries", entry_point<divert_kernel>(), kThreads}, 1, args);
}

}  // namespace nearfield::gpu
