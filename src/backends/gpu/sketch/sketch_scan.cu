// The scan for one or two queries that reads less than the rows.
//
// Blocks share out the rows as in the direct scan. A warp reads its rows' high planes, the low
// planes of those that the coarse bound cannot rule out, and the rows themselves only if the fine
// bound cannot either. All warps share one cut, which rises as they find good rows.
#include <numeric>

#include "backends/gpu/kernels/rounds.cuh"
#include "backends/gpu/kernels/splits.cuh"
#include "backends/gpu/sketch/products.cuh"
#include "backends/gpu/sketch/sketch.h"

namespace nearfield::gpu {
namespace {

using compute::kNoRow;
using compute::Precision;

constexpr unsigned kThreads = 256;
constexpr unsigned kDepth = 3;  ///< The pieces of each row that a lane has in flight.

struct SketchScanArgs {
  ScanView scan;
  Splits splits;
  std::uint32_t* bests;  ///< k words for each query: see SharedCut.
  std::uint32_t capacity;
  std::uint32_t target_offset;
  /// The rows are visited in this many runs of kThreads, `run_step` runs apart. In order, sorted
  /// rows would each beat the cut.
  std::uint32_t runs;
  std::uint32_t run_step;

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t row_at(std::size_t position) const {
    const std::size_t run = position / kThreads;
    return run < runs ? scan.row_at(0, run * run_step % runs * kThreads + position % kThreads)
                      : kNoRow;
  }
};

/// A merit that k rows are known to have, in global memory. The rows fall into k classes by their
/// numbers, and a word holds the best merit of each class; the least of those is the cut. It takes
/// no lock, and only about k ln k rows are better. The whole warp calls each function.
class SharedCut {
 public:
  NEARFIELD_DEVICE SharedCut(const SketchScanArgs& args, std::uint32_t query)
      : bests_(args.bests + query * args.scan.k), k_(args.scan.k), merit_(args.scan.least_merit) {}

  /// Tells of a merit that this lane's row is sure to have, or NaN. Only the warp's best counts.
  NEARFIELD_DEVICE void offer(std::uint32_t row, float merit) const {
    const std::uint32_t own = row != kNoRow && merit > merit_ ? word_of(merit) : 0;
    if (any_lane(own != 0)) {
      const auto best = reduce_warp(own, greater<std::uint32_t>);
      if (lane_index() == first_lane(ballot(own == best))) {
        atomic_max(bests_ + row % k_, own);
      }
    }
  }

  /// Catches up with the other warps, and returns the merit.
  NEARFIELD_DEVICE float refresh() {
    std::uint32_t least = ~0U;
    for (std::uint32_t i = lane_index(); i < k_; i += kWarpSize) {
      least = lesser(least, load_coherent(bests_ + i));
    }
    least = reduce_warp(least, lesser<std::uint32_t>);
    merit_ = least > word_of(merit_) ? compute::merit_of(compute::Key{least} << 32) : merit_;
    return merit_;
  }

  /// For the block that finishes last.
  NEARFIELD_DEVICE void clear() const {
    for (std::uint32_t i = thread_index(); i < k_; i += block_size()) {
      bests_[i] = 0;
    }
  }

 private:
  NEARFIELD_DEVICE static std::uint32_t word_of(float merit) {
    return static_cast<std::uint32_t>(compute::make_key(merit, 0) >> 32);
  }

  std::uint32_t* bests_;
  std::uint32_t k_;
  float merit_;
};

/// Rules out a warp's rows by their sketches.
class Sieve {
 public:
  NEARFIELD_DEVICE Sieve(const SketchScanArgs& args, std::uint32_t query)
      : scan_(args.scan),
        query_(query),
        target_(args.scan.table, args.target_offset),
        shared_cut_(args, query) {
    target_.aim_at(scan_.queries.vector(query));
    cut_ = target_.terms().cut(scan_.least_merit);
  }

  [[nodiscard]] NEARFIELD_DEVICE const SharedCut& shared_cut() const { return shared_cut_; }

  /// Returns this lane's row if it may be a result, and else kNoRow. Where most rows get through,
  /// the sieve rests for more and more rounds.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t sift(std::uint32_t row) {
    constexpr std::uint32_t kLongestRest = 15;
    if (rest_ > 0) {
      --rest_;
      return row;
    }
    const bool passes = may_be_result(row);
    const bool has_failed = count_lanes(ballot(passes)) > kWarpSize / 2;
    rest_ = has_failed ? next_rest_ : 0;
    next_rest_ = has_failed ? lesser(4 * next_rest_ + 3, kLongestRest) : 0;
    return passes ? row : kNoRow;
  }

 private:
  [[nodiscard]] NEARFIELD_DEVICE bool may_be_result(std::uint32_t row) {
    const TableView& table = scan_.table;
    const compute::SketchTarget& terms = target_.terms();
    const SketchedRow stored = locate_sketch(table, row);
    const compute::SketchFactors factors = stored.load_factors();
    const std::int32_t high = target_.multiply_high(stored.high);
    const bool passes = row != kNoRow &&
                        cut_.passes(table.metric, terms.coarse_product(high),
                                    factors.at(Precision::kCoarse, table.error_unit)) &&
                        !scan_.exclude.holds(query_, row);
    if (!any_lane(passes)) {
      return false;
    }
    const std::int32_t product =
        terms.fine_product(high, target_.multiply_low(passes ? stored.low : nullptr));
    const compute::SketchRow fine = factors.at(Precision::kFine, table.error_unit);
    shared_cut_.offer(passes ? row : kNoRow, terms.least_merit(product, fine));
    cut_ = terms.cut(shared_cut_.refresh());
    return passes && cut_.passes(table.metric, product, fine);
  }

  const ScanView& scan_;
  std::uint32_t query_;
  SharedTarget<kDepth, true> target_;
  SharedCut shared_cut_;
  compute::SketchCut cut_{};
  std::uint32_t rest_ = 0;
  std::uint32_t next_rest_ = 0;
};

template <class Element>
NEARFIELD_KERNEL(kThreads, 2)
void sketch_scan_kernel(const NEARFIELD_ARGUMENTS SketchScanArgs args) {
  const ScanView& scan = args.scan;
  const std::uint32_t splits = args.splits.count_for(scan.queries.count);
  for (std::uint32_t item = block_index(); item < scan.queries.count * splits;
       item += grid_size()) {
    const std::uint32_t query = item / splits;
    const std::int32_t status = scan.queries.status(query);
    const float* const vectors[] = {scan.queries.vector(query)};
    const Selector selector(Rounds::kSharedBytes, args.capacity, scan.k);
    selector.reset(compute::kNoKey);
    Sieve sieve(args, query);

    const Rounds rounds{item % splits, splits, splits > 1 ? args.splits.counters + query : nullptr};
    rounds.run(status == kOk ? std::size_t{args.runs} * kThreads : 0, kRowsAtOnce,
               [&](std::size_t position) {
                 const std::uint32_t row = sieve.sift(args.row_at(position));
                 compute::Key key = compute::kNoKey;
                 if (any_lane(row != kNoRow)) {
                   float merits[1];
                   score_rows<Element, kDepth>(scan, row, vectors, merits);
                   key = scan.key_for(query, row, merits[0], selector.bound());
                   sieve.shared_cut().offer(key != compute::kNoKey ? row : kNoRow, merits[0]);
                 }
                 selector.offer(key);
               });

    finish_splits(
        args.splits, splits, item, 1, scan.k, [&](unsigned /*member*/) { return selector; },
        [&](unsigned /*member*/, const compute::Key* keys, std::uint32_t count) {
          write_results(scan.results, query, keys, count, status);
          sieve.shared_cut().clear();
        });
  }
}

/// A step that visits every run, and keeps those so far evenly spread: near the golden section.
std::uint32_t step_through(std::uint32_t runs) {
  auto step = static_cast<std::uint32_t>(0.618034 * runs);
  while (std::gcd(step, runs) != 1) {
    ++step;
  }
  return step;
}

}  // namespace

void scan_sketch(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan) {
  const std::uint32_t capacity = Selector::capacity_for(scan.k);
  const auto target_offset =
      static_cast<std::uint32_t>(Rounds::kSharedBytes + Selector::bytes_for(capacity));
  const void* entry = for_float_element(scan.table.storage, [](auto element) {
    return entry_point<sketch_scan_kernel<decltype(element)>>();
  });
  const Launch launch{.name = "sketch_scan",
                      .entry = entry,
                      .threads = kThreads,
                      .shared_memory = target_offset + shared_target_bytes(scan.table)};
  const std::uint32_t runs = ceil_div(scan.table.rows, kThreads);
  const compute::Workspace::Scope scope(workspace);
  const SplitPlan plan(launcher, workspace, launch, scan.queries.count, runs, scan.k);
  launcher.run(launch, plan.blocks,
               SketchScanArgs{.scan = scan,
                              .splits = plan.splits,
                              .bests = launcher.zeroed_words(),
                              .capacity = capacity,
                              .target_offset = target_offset,
                              .runs = runs,
                              .run_step = step_through(runs)});
}

}  // namespace nearfield::gpu
