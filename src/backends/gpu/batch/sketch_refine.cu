// The kernels of a batch scan by sketches that run before the first phase and after each one. A
// warp prepares one query, and a block refines one query's cut.
//
// A sketch's bounds are wide, and a cut from lower bounds would double their width. So the k rows
// with the best estimates are scored directly, and the least of their merits is the cut.
#include "backends/gpu/batch/sketch_prefilter.h"
#include "backends/gpu/kernels/selector.cuh"
#include "backends/gpu/sketch/products.cuh"

namespace nearfield::gpu {
namespace {

using compute::Key;
using compute::kNoRow;

constexpr unsigned kStartThreads = 128;

NEARFIELD_DEVICE void start_query(const SketchPrefilterArgs& args, std::uint32_t query) {
  const PrefilterArgs& prefilter = args.prefilter;
  const ScanView& scan = prefilter.scan;
  auto* operand = reinterpret_cast<std::int8_t*>(args.operand(query));
  for (std::uint32_t i = lane_index(); i < kChunkBytes; i += kWarpSize) {
    operand[(args.chunks() - 1) * kChunkBytes + i] = 0;
  }
  sync_warp();
  const compute::SketchTarget target = round_target(
      scan.table, scan.queries.vector(query),
      [&](std::uint32_t col, std::int8_t value) { operand[args.operand_slot(col)] = value; });
  if (lane_index() == 0) {
    const bool is_good = scan.queries.status(query) == kOk;
    const bool is_bounded = target.scale > 0;
    args.targets[query] = target;
    args.cuts[query] = closed_cut();
    prefilter.outcomes[query] = {scan.least_merit, is_good && is_bounded};
    prefilter.list_sizes[query].keys = prefilter.phase.tiles * kTileRows;
  }
}

NEARFIELD_KERNEL(kStartThreads, 1)
void start_kernel(const NEARFIELD_ARGUMENTS SketchPrefilterArgs args) {
  admit_next_kernel();
  if (global_index() == 0) {
    *args.prefilter.has_open_queries = 0;
  }
  for (std::size_t query = global_index() / kWarpSize; query < args.prefilter.scan.queries.count;
       query += global_size() / kWarpSize) {
    start_query(args, static_cast<std::uint32_t>(query));
  }
}

struct RefineArgs {
  SketchPrefilterArgs sketch;
  std::uint32_t capacity;  ///< Of the selector, which follows Shared.
};

struct alignas(16) Shared {
  std::uint32_t least;  ///< The high word of the worst key among the rows that were scored.
  std::uint32_t kept;
};

/// A thread's share of a stretch of a list, loaded all at once.
struct Candidates {
  static constexpr unsigned kCount = 4;

  NEARFIELD_DEVICE Candidates(const PrefilterArgs& args, std::uint32_t query, std::uint32_t first,
                              std::uint32_t size) {
    const ScanView& scan = args.scan;
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kCount; ++i) {
      const std::uint32_t index = first + i * block_size() + thread_index();
      keys[i] = index < size ? args.list(query)[index] : compute::kNoKey;
    }
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kCount; ++i) {
      keys[i] = scan.exclude.holds(query, row(i)) ? compute::kNoKey : keys[i];
      rows[i] = locate_sketch(scan.table, row(i))
                    .load_factors()
                    .at(compute::Precision::kFine, scan.table.error_unit);
    }
  }

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t row(unsigned i) const {
    return compute::row_of(keys[i]);
  }

  Key keys[kCount];
  compute::SketchRow rows[kCount];
};

/// Leaves the rows with the best estimates in the selector, and returns how many.
NEARFIELD_DEVICE std::uint32_t select_likely(const PrefilterArgs& args, std::uint32_t query,
                                             const compute::SketchTarget& target,
                                             std::uint32_t size, const Selector& selector) {
  selector.reset(compute::kNoKey);
  for (std::uint32_t first = 0; first < size; first += Candidates::kCount * block_size()) {
    const Candidates own(args, query, first, size);
    Key keys[Candidates::kCount];
    std::uint32_t waiting = 0;
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < Candidates::kCount; ++i) {
      const float estimate = target.estimate(product_of(own.keys[i]), own.rows[i]);
      keys[i] = compute::make_key(estimate, own.row(i));
      waiting |= own.row(i) != kNoRow && estimate < compute::kInfinity ? 1U << i : 0;
    }
    selector.offer(waiting, [&](unsigned i) { return pick(keys, i); });
  }
  return selector.finish();
}

/// Lowers `least` to the worst direct merit of the k rows of `keys`.
template <class Element>
NEARFIELD_DEVICE void score_likely(const ScanView& scan, std::uint32_t query, const Key* keys,
                                   std::uint32_t& least) {
  const float* const vectors[] = {scan.queries.vector(query)};
  for (std::uint32_t first = 0; first < scan.k; first += block_size()) {
    // Dealt out across the warps, as there are often fewer rows than lanes.
    const std::uint32_t index = first + lane_index() * warps_per_block() + warp_index();
    const std::uint32_t row = index < scan.k ? compute::row_of(keys[index]) : kNoRow;
    float merits[1];
    score_rows<Element>(scan, row, vectors, merits);
    if (row != kNoRow) {
      atomic_min(&least, static_cast<std::uint32_t>(compute::make_key(merits[0], row) >> 32));
    }
  }
}

/// Moves the candidates that pass the cut to the list's front, and counts them.
NEARFIELD_DEVICE void shorten(const PrefilterArgs& args, std::uint32_t query,
                              const compute::SketchCut& cut, std::uint32_t size,
                              std::uint32_t& kept) {
  for (std::uint32_t first = 0; first < size; first += Candidates::kCount * block_size()) {
    const Candidates own(args, query, first, size);
    sync_block();
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < Candidates::kCount; ++i) {
      if (own.row(i) != kNoRow &&
          cut.passes(args.scan.table.metric, product_of(own.keys[i]), own.rows[i])) {
        args.list(query)[atomic_add(&kept, 1)] = own.keys[i];
      }
    }
  }
}

template <class Element>
NEARFIELD_DEVICE void refine_query(const RefineArgs& args, std::uint32_t query) {
  const PrefilterArgs& prefilter = args.sketch.prefilter;
  const ScanView& scan = prefilter.scan;
  SketchOutcome outcome = prefilter.outcomes[query];
  // One open query is enough to make the rows' own GEMM run, so the sketch is then given up.
  if (sync_block_any(!outcome.is_complete || load_coherent(prefilter.has_open_queries) != 0)) {
    if (thread_index() == 0 && scan.queries.status(query) == kOk) {
      prefilter.outcomes[query].is_complete = false;
      atomic_or(prefilter.has_open_queries, 1);
    }
    return;
  }
  const std::uint32_t listed = prefilter.list_sizes[query].keys;
  const std::uint32_t size = lesser(listed, prefilter.capacity);
  const compute::SketchTarget target = args.sketch.targets[query];
  Shared& shared = *shared_at<Shared>(0);
  const Selector selector(sizeof(Shared), args.capacity, scan.k);
  if (thread_index() == 0) {
    shared = {.least = ~0U, .kept = 0};
  }
  if (select_likely(prefilter, query, target, size, selector) == scan.k) {
    score_likely<Element>(scan, query, selector.keys(), shared.least);
    sync_block();
    outcome.least_merit = greater(outcome.least_merit, compute::merit_of(Key{shared.least} << 32));
  }
  outcome.is_complete = listed <= prefilter.capacity;
  const compute::SketchCut cut =
      outcome.is_complete ? target.cut(outcome.least_merit) : closed_cut();
  shorten(prefilter, query, cut, outcome.is_complete ? size : 0, shared.kept);
  sync_block();
  if (thread_index() == 0) {
    prefilter.list_sizes[query].keys = shared.kept;
    prefilter.outcomes[query] = outcome;
    args.sketch.cuts[query] = cut;
    if (!outcome.is_complete) {
      atomic_or(prefilter.has_open_queries, 1);
    }
  }
}

template <class Element>
NEARFIELD_KERNEL(kManyThreads, 2)
void refine_kernel(const NEARFIELD_ARGUMENTS RefineArgs args) {
  await_previous_kernel();
  admit_next_kernel();
  for (std::uint32_t query = block_index(); query < args.sketch.prefilter.scan.queries.count;
       query += grid_size()) {
    refine_query<Element>(args, query);
  }
}

}  // namespace

void start_sketch_prefilter(Launcher& launcher, const SketchPrefilterArgs& args) {
  launcher.run({"start_sketch_filter", entry_point<start_kernel>(), kStartThreads},
               ceil_div(args.prefilter.scan.queries.count,
                        kStartThreads / launcher.capabilities().warp_size),
               args);
}

void refine_by_sketch(Launcher& launcher, const SketchPrefilterArgs& args) {
  const ScanView& scan = args.prefilter.scan;
  const std::uint32_t capacity = Selector::capacity_for(scan.k);
  const void* entry = for_float_element(scan.table.storage, [](auto element) {
    return entry_point<refine_kernel<decltype(element)>>();
  });
  launcher.run({.name = "sketch_refine",
                .entry = entry,
                .threads = threads_per_query(launcher, scan),
                .shared_memory = sizeof(Shared) + Selector::bytes_for(capacity),
                .starts_early = true},
               scan.queries.count, RefineArgs{args, capacity});
}

}  // namespace nearfield::gpu
