// The kernels of a batch scan that run before the first phase and after each one. A warp prepares
// one query, and a block refines one query's cut.
#include <cmath>

#include "backends/gpu/batch/prefilter.h"
#include "backends/gpu/kernels/histogram.cuh"
#include "backends/gpu/kernels/scoring.cuh"

namespace nearfield::gpu {
namespace {

using compute::Key;

constexpr unsigned kStartThreads = 128;
constexpr unsigned kPerThread = 16;

/// Rounds to the 11 significant bits that tensor cores keep of a float32.
NEARFIELD_DEVICE float round_operand(float value) {
  return bits_as<float>((bits_as<std::uint32_t>(value) + 0x1000U) & ~0x1FFFU);
}

NEARFIELD_DEVICE void copy_values(const PrefilterArgs& args, std::uint32_t query) {
  const Piece* values = values_of(args.scan.queries.vector(query));
  auto* operand = reinterpret_cast<Piece*>(args.operands + std::size_t{query} * args.operand_bytes);
  for (std::uint32_t piece = lane_index(); piece < args.operand_bytes / kPieceBytes;
       piece += kWarpSize) {
    operand[piece] = piece < args.scan.table.code.width / kPieceBytes ? values[piece] : Piece{};
  }
}

NEARFIELD_DEVICE void round_query(const PrefilterArgs& args, std::uint32_t query, float scale) {
  const ScanView& scan = args.scan;
  const bool halves = scan.table.storage == Storage::kF16;
  std::byte* operand = args.operands + std::size_t{query} * args.operand_bytes;
  const std::uint32_t element_bytes = halves ? sizeof(Half) : sizeof(float);
  const std::uint32_t length = args.operand_bytes / element_bytes;
  for_lane_columns(
      length,
      [&](std::size_t col) {
        return col < scan.table.dim ? scan.queries.vector(query)[col] : 0.0F;
      },
      [&](std::size_t col, float value) {
        if (halves) {
          reinterpret_cast<Half*>(operand)[col] = to_half(value * scale);
        } else {
          reinterpret_cast<float*>(operand)[col] = round_operand(value * scale);
        }
      });
}

NEARFIELD_DEVICE void start_query(const PrefilterArgs& args, std::uint32_t query) {
  const ScanView& scan = args.scan;
  const SketchOutcome known =
      args.outcomes != nullptr ? args.outcomes[query] : SketchOutcome{scan.least_merit, false};
  if (known.is_complete) {
    if (lane_index() == 0) {
      args.terms[query] = QueryTerms::closed();
    }
    return;
  }
  const float norm = scan.queries.norms[query];
  const bool prefiltered = scan.queries.status(query) == kOk && args.estimator.covers_query(norm);
  const bool has_codes = compute::is_compressed(scan.table.storage);
  has_codes ? copy_values(args, query)
            : round_query(args, query, prefiltered && norm > 0 ? kOperandScale / norm : 0.0F);
  if (lane_index() == 0) {
    args.terms[query] = {
        prefiltered ? args.estimator.cut_for_merit(known.least_merit, norm) : NAN,
        has_codes ? terms_of(scan.queries.vector(query)).scale : args.estimator.query_term(norm)};
    args.list_sizes[query].keys = 0;
  }
}

NEARFIELD_KERNEL(kStartThreads, 1) void start_kernel(const NEARFIELD_ARGUMENTS PrefilterArgs args) {
  await_previous_kernel();
  admit_next_kernel();
  if (global_index() == 0) {
    *args.picked_count = 0;
    *args.distrust_all = 0;
  }
  for (std::size_t query = global_index() / kWarpSize; query < args.scan.queries.count;
       query += global_size() / kWarpSize) {
    start_query(args, static_cast<std::uint32_t>(query));
  }
}

struct Shared {
  Histogram histogram;
  std::uint32_t kept;
};

/// The part of a candidate list that a block holds in its registers: the keys kept so far, then,
/// after a gap, unread ones.
template <unsigned kThreads>
struct Window {
  static constexpr unsigned kMostKeys = kPerThread * kThreads;

  Key* first;
  std::uint32_t kept = 0;
  std::uint32_t gap = 0;
  std::uint32_t size = 0;

  /// Calls `visit(i)` for each of this thread's places, which may be empty.
  template <class Visit>
  NEARFIELD_DEVICE void for_places(Visit visit) const {
    constexpr unsigned kAtOnce = 4;
    NEARFIELD_UNROLL
    for (unsigned from = 0; from < kPerThread; from += kAtOnce) {
      if (from * kThreads < size) {
        NEARFIELD_UNROLL
        for (unsigned i = from; i < from + kAtOnce; ++i) {
          visit(i);
        }
      }
    }
  }

  NEARFIELD_DEVICE void load(Key (&keys)[kPerThread]) const {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kPerThread; ++i) {
      const std::uint32_t index = i * kThreads + thread_index();
      keys[i] = index < size ? first[index < kept ? index : index + gap] : compute::kNoKey;
    }
  }
};

NEARFIELD_DEVICE float length_of(const TableView& table, std::uint32_t row) {
  return *(compute::is_compressed(table.storage) ? locate<Code>(table, row) : locate(table, row))
              .norm;
}

/// Returns the raised cut. Each candidate proves that rows below some cut are worse than itself, so
/// the k-th highest of those cuts drops only rows that are worse than k others.
template <unsigned kThreads>
NEARFIELD_DEVICE float raise_cut(const PrefilterArgs& args, const Window<kThreads>& window,
                                 float query_norm, float cut, Histogram& histogram) {
  const compute::Estimator& estimator = args.estimator;
  Key keys[kPerThread];
  window.load(keys);
  float proven[kPerThread];
  window.for_places([&](unsigned i) {
    const bool needs_norm = !estimator.scales_by_row() && keys[i] != compute::kNoKey;
    const float norm = needs_norm ? length_of(args.scan.table, compute::row_of(keys[i])) : 0.0F;
    // kNoKey gives NaN, which is above no cut.
    proven[i] = estimator.cut_for_estimate(compute::merit_of(keys[i]), norm, query_norm);
  });
  const auto for_keys = [&](auto visit) {
    window.for_places([&](unsigned i) {
      if (proven[i] > cut) {
        visit(compute::make_key(proven[i], i * kThreads + thread_index()));
      }
    });
  };
  const Key least = histogram.find_least_kept(for_keys, args.scan.k, args.scan.k * 17 / 16);
  return least != compute::kNoKey ? greater(cut, compute::merit_of(least)) : cut;
}

/// Moves the keys that reach the cut to the window's front, and counts them.
template <unsigned kThreads>
NEARFIELD_DEVICE void shorten(const Window<kThreads>& window, float cut, std::uint32_t& count) {
  Key keys[kPerThread];
  window.load(keys);
  const Key bound = compute::floor_key(cut);
  std::uint32_t own = 0;
  window.for_places([&](unsigned i) { own += keys[i] > bound ? 1 : 0; });
  std::uint32_t slot = sum_of_earlier_lanes(own);
  const bool is_last = lane_index() == kWarpSize - 1;
  slot += shuffle(is_last ? atomic_add(&count, slot + own) : 0, kWarpSize - 1);
  sync_block();
  window.for_places([&](unsigned i) {
    if (keys[i] > bound) {
      window.first[slot++] = keys[i];
    }
  });
}

NEARFIELD_DEVICE void blank_excluded(const ListsView& exclude, std::uint32_t query, Key* list,
                                     std::uint32_t size) {
  for (std::uint32_t i = thread_index(); exclude.offsets != nullptr && i < size;
       i += block_size()) {
    if (exclude.holds(query, compute::row_of(list[i]))) {
      list[i] = compute::kNoKey;
    }
  }
}

template <unsigned kThreads>
NEARFIELD_DEVICE void refine_query(const PrefilterArgs& args, std::uint32_t query, Shared& shared) {
  Key* list = args.list(query);
  const std::uint32_t size = args.list_sizes[query].keys;
  const QueryTerms terms = args.terms[query];
  if (terms.is_closed()) {
    return;
  }
  const float query_norm = args.scan.queries.norms[query];
  const bool is_complete = !terms.is_given_up() && size <= args.capacity && *args.distrust_all == 0;
  const std::uint32_t wanted = is_complete ? size : 0;
  blank_excluded(args.scan.exclude, query, list, wanted);

  float cut = is_complete ? terms.cut : NAN;
  Window<kThreads> window{list};
  sync_block();
  for (std::uint32_t unread = wanted; unread > 0;) {
    if (thread_index() == 0) {
      shared.histogram.reset();
      shared.kept = 0;
    }
    sync_block();
    window.size = lesser(window.kMostKeys, window.kept + unread);
    unread -= window.size - window.kept;
    cut = raise_cut(args, window, query_norm, cut, shared.histogram);
    shorten(window, cut, shared.kept);
    window.kept = shared.kept;
    window.gap += window.size - window.kept;
    // Many near ties would fill the window, so keep them in the list and move past them.
    if (window.kept > window.kMostKeys / 2) {
      window.first += window.kept;
      window.kept = 0;
    }
    sync_block();
  }
  if (thread_index() == 0) {
    args.list_sizes[query].keys = static_cast<std::uint32_t>(window.first - list) + window.kept;
    args.terms[query].cut = cut;
  }
}

template <unsigned kThreads>
NEARFIELD_KERNEL(kThreads, kThreads == kManyThreads ? 1 : 6)
void refine_kernel(const NEARFIELD_ARGUMENTS PrefilterArgs args) {
  await_previous_kernel();
  admit_next_kernel();
  if (args.scan.is_skipped() || args.is_needless()) {
    return;
  }
  for (std::uint32_t query = block_index(); query < args.scan.queries.count; query += grid_size()) {
    refine_query<kThreads>(args, query, *shared_at<Shared>(0));
  }
}

}  // namespace

void start_prefilter(Launcher& launcher, const PrefilterArgs& args) {
  launcher.run(
      {"start_filter", entry_point<start_kernel>(), kStartThreads, 0, args.outcomes != nullptr},
      ceil_div(args.scan.queries.count, kStartThreads / launcher.capabilities().warp_size), args);
}

void refine(Launcher& launcher, const PrefilterArgs& args) {
  const unsigned threads = threads_per_query(launcher, args.scan);
  launcher.run({.name = "refine",
                .entry = threads == kManyThreads ? entry_point<refine_kernel<kManyThreads>>()
                                                 : entry_point<refine_kernel<kFewThreads>>(),
                .threads = threads,
                .shared_memory = sizeof(Shared),
                .starts_early = true},
               args.scan.queries.count, args);
}

}  // namespace nearfield::gpu
