// Scores scattered rows against one target and returns their keys. The target is a query, scored by
// the direct score, or a stored row, scored by compute::closeness.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/launcher.h"
#include "backends/gpu/scan.h"
#include "backends/gpu/sketch/products.cuh"
#include "compute/linking.h"

namespace nearfield::gpu {

/// A ranker's arguments. The ranker uses the first shared_bytes() of its kernel's shared memory.
struct RankerView {
  ScanView scan;             ///< Has the link metric if the targets are stored rows.
  Metric metric;             ///< The table's own metric.
  float* targets;            ///< One for each block, if they are too long for shared memory.
  std::uint32_t pass_bits;   ///< A warp reads `kWarpSize >> pass_bits` rows at once.
  bool uses_sketch = false;  ///< For a SketchRanker, whose own target follows the other.
  bool stages_query = true;  ///< If not, queries are read where they are.

  [[nodiscard]] static RankerView for_queries(const ScanView& scan) {
    return {scan, scan.table.metric, nullptr,
            static_cast<std::uint32_t>(std::countr_zero(scan.lanes_per_row / kRowsAtOnce))};
  }
  [[nodiscard]] static RankerView for_rows(const compute::RowTable& table,
                                           const compute::Buffer& mask = {}) {
    RankerView view = for_queries(view_of({.table = &table, .mask = mask}));
    view.scan.table.metric = compute::link_metric(view.metric);
    return view;
  }

  [[nodiscard]] std::uint32_t shared_bytes() const {
    return target_bytes() + (uses_sketch ? shared_target_bytes(scan.table) : 0);
  }
  /// The shared memory for the target; 0 if it is too long for that.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t target_bytes() const {
    constexpr std::uint32_t kMostStagedBytes = 12U << 10;
    const std::uint32_t bytes = scan.queries.stride * std::uint32_t{sizeof(float)};
    return stages_query && bytes <= kMostStagedBytes ? bytes : 0;
  }

  /// If targets do not fit in shared memory, takes scratch for them, and lowers `blocks` to the
  /// number that it has room for. Keep the result until the launch is enqueued.
  [[nodiscard]] compute::Buffer reserve(Launcher& launcher, compute::Workspace& workspace,
                                        const Launch& launch, std::size_t& blocks) {
    if (target_bytes() > 0 || !stages_query) {
      return {};
    }
    const std::size_t each = scan.queries.stride * sizeof(float);
    const std::size_t wanted =
        std::min<std::size_t>(blocks, launcher.resident_blocks(launch)) * each;
    blocks = std::min(
        blocks,
        ceil_div(workspace.affordable(std::min(wanted, launcher.tuning().scratch_bytes)), each));
    compute::Buffer memory = workspace.take(blocks * each);
    targets = memory.address<float>();
    return memory;
  }
};

/// The whole block calls aim_at_query or aim_at_row to set the target. A whole warp calls rank.
template <class Element>
class Ranker {
 public:
  static constexpr bool kEstimates = false;

  NEARFIELD_DEVICE explicit Ranker(const RankerView& view)
      : view_(view),
        target_(view.targets != nullptr
                    ? view.targets + std::size_t{block_index()} * view.scan.queries.stride
                    : shared_at<float>(0)) {}

  [[nodiscard]] NEARFIELD_DEVICE const float* target() const { return target_; }

  NEARFIELD_DEVICE void aim_at_query(std::uint32_t query) {
    const float* vector = view_.scan.queries.vector(query);
    if (view_.stages_query) {
      stage([&](std::size_t col) { return vector[col]; });
    } else {
      target_ = const_cast<float*>(vector);  // NOLINT(*-const-cast): it is only read.
      sync_block();
    }
    is_link_ = false;
  }

  NEARFIELD_DEVICE void aim_at_row(std::uint32_t row) {
    const StoredRow stored = locate<Element>(view_.scan.table, row);
    if constexpr (kIsCode<Element>) {
      const compute::Factors factors = stored.factors();
      stage([&](std::size_t word) {
        return bits_as<float>(view_.scan.table.code.target_word(stored.vector, factors,
                                                                static_cast<std::uint32_t>(word)));
      });
    } else {
      const auto* vector = reinterpret_cast<const Element*>(stored.vector);
      norm_ = *stored.norm;
      const float divisor = view_.metric == Metric::kCosine ? norm_ : 1.0F;
      stage([&](std::size_t col) { return to_float(vector[col]) / divisor; });
    }
    is_link_ = true;
  }

  NEARFIELD_DEVICE void prefetch_row(std::uint32_t row) const {
    constexpr std::uint32_t kLineBytes = 128;
    const std::byte* vector = locate(view_.scan.table, row).vector;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t at = 0; at < view_.scan.table.row_bytes; at += kLineBytes) {
      prefetch(vector + at);
    }
  }

  /// The key of this lane's row; kNoKey for kNoRow. Fastest when the rows are in the first lanes.
  [[nodiscard]] NEARFIELD_DEVICE compute::Key rank(std::uint32_t row) const {
    const LaneMask present = ballot(row != compute::kNoRow);
    if (present == 0) {
      return compute::kNoKey;
    }
    // An absent row is replaced by one that is read anyway, which keeps branches out of the loop.
    const std::uint32_t stand_in = shuffle(row, first_lane(present));
    const StoredRow stored =
        locate<Element>(view_.scan.table, row != compute::kNoRow ? row : stand_in);
    if constexpr (kIsCode<Element>) {
      return rank_code(row, stored, 64 - leading_zeros(present));
    } else {
      return rank_floats(row, stored, 64 - leading_zeros(present));
    }
  }

 private:
  using Sum = SumOf<Element>;

  [[nodiscard]] NEARFIELD_DEVICE compute::Key rank_code(std::uint32_t row, const StoredRow& stored,
                                                        unsigned count) const {
    const TableView& table = view_.scan.table;
    const compute::Factors factors = stored.factors();
    const std::int32_t product = table.storage == Storage::kInt8
                                     ? sum_terms<true, false>(stored.vector, count)
                                     : multiply_short_code(table, stored.vector, target_);
    const compute::TargetTerms terms = terms_of(target_);
    const float merit = is_link_ ? compute::code_closeness(table.code, product, terms, factors)
                                 : compute::code_merit(table.metric, product, factors, terms);
    return row != compute::kNoRow ? compute::make_key(merit, row) : compute::kNoKey;
  }

  [[nodiscard]] NEARFIELD_DEVICE compute::Key rank_floats(std::uint32_t row,
                                                          const StoredRow& stored,
                                                          unsigned count) const {
    const TableView& table = view_.scan.table;
    const bool needs_norm =
        view_.metric == Metric::kCosine || (is_link_ && view_.metric == Metric::kDot);
    const float norm = needs_norm ? *stored.norm : 1.0F;
    const bool has_row = row != compute::kNoRow;
    const float merit = direct_merit<Element>(table, target_, has_row ? stored.vector : nullptr,
                                              norm, sum_terms(stored.vector, count));
    if (!has_row) {
      return compute::kNoKey;
    }
    return compute::make_key(
        is_link_ ? compute::closeness(view_.metric, merit, norm_, norm) : merit, row);
  }

  [[nodiscard]] NEARFIELD_DEVICE float sum_terms(const std::byte* vector, unsigned count) const {
    const bool differences = view_.scan.table.metric == Metric::kEuclidean;
    if (view_.scan.load_width == kPieceBytes) {
      return differences ? sum_terms<true, true>(vector, count)
                         : sum_terms<true, false>(vector, count);
    }
    return differences ? sum_terms<false, true>(vector, count)
                       : sum_terms<false, false>(vector, count);
  }

  /// Returns the sum for this lane's row, bit-identical to score_rows', in the first `count` lanes.
  /// A walk is bound by latency, so here all choices are made outside the loop.
  ///
  /// In each pass the teams take the rows of the next lanes, kRowsAtOnce each: this lane's team
  /// takes those from `team_first` on. The sum for this lane's own row is left in the lane
  /// `scorer`.
  template <bool kWide, bool kDifferences>
  [[nodiscard]] NEARFIELD_DEVICE Sum sum_terms(const std::byte* vector, unsigned count) const {
    const unsigned team_lanes = view_.scan.lanes_per_row;
    const unsigned shift = view_.pass_bits;
    const unsigned rows_per_pass = kWarpSize >> shift;
    const unsigned team_first = (lane_index() & ~(team_lanes - 1)) >> shift;
    const unsigned scorer =
        ((lane_index() & (rows_per_pass - kRowsAtOnce)) << shift) + lane_index() % kRowsAtOnce;
    const float* const targets[] = {target_};
    Sum own = 0;
    NEARFIELD_NO_UNROLL
    for (unsigned first = 0; first < count; first += rows_per_pass) {
      TeamRows rows;
      NEARFIELD_UNROLL
      for (unsigned row = 0; row < kRowsAtOnce; ++row) {
        rows.vectors[row] = reinterpret_cast<const std::byte*>(
            shuffle(reinterpret_cast<std::uint64_t>(vector), first + team_first + row));
      }
      Sum sums[1][kRowsAtOnce] = {};
      add_rows<Element, kWide, kDifferences, 1>(view_.scan, rows, targets, sums);
      Sum total = total_in_team(sums[0], 8);
      NEARFIELD_UNROLL
      for (unsigned distance = 8; distance < 32; distance *= 2) {
        const Sum other = shuffle_xor(total, distance);
        total += distance < team_lanes ? other : Sum{0};
      }
      total = shuffle(total, scorer);
      own = lane_index() >= first ? total : own;
    }
    return own;
  }

  template <class Read>
  NEARFIELD_DEVICE void stage(Read read) {
    const std::uint32_t dim =
        kIsCode<Element> ? view_.scan.table.code.target_words() : view_.scan.table.dim;
    const std::uint32_t stride = view_.scan.queries.stride;
    constexpr std::uint32_t kSlab = kColumnsAtOnce * kWarpSize;
    sync_block();
    for (std::uint32_t first = warp_index() * kSlab; first < stride;
         first += warps_per_block() * kSlab) {
      for_lane_columns(
          lesser(stride - first, kSlab),
          [&](std::size_t col) { return first + col < dim ? read(first + col) : 0.0F; },
          [&](std::size_t col, float value) { target_[first + col] = value; });
    }
    sync_block();
  }

  const RankerView& view_;
  float* target_;
  float norm_ = 1;
  bool is_link_ = false;
};

}  // namespace nearfield::gpu
