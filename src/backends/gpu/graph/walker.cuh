// Beam search, with one block for each target. Each step expands the best few unexpanded rows, its
// *parents*, and the warps share out and score those of their neighbours that are not in the
// visited table. The first warp, the *leader*, merges the ones that are good enough into the beam.
// The steps do not depend on the number of warps, so neither does the result.
#pragma once

#include <cmath>
#include <cstdint>

#include "backends/gpu/graph/walk_plan.cuh"

namespace nearfield::gpu {

/// The whole block calls every function. Unless kMultiWarp, the block is a single warp. Ranking is
/// a Ranker or a SketchRanker.
template <class Ranking, bool kMultiWarp>
class Walker {
 public:
  NEARFIELD_DEVICE explicit Walker(const WalkPlan& plan)
      : plan_(plan),
        ranker_(plan.ranker),
        visited_(plan.visited),
        board_(*shared_at<Board>(plan.board_offset)),
        newcomers_(shared_at<compute::Key>(plan.newcomers_offset)),
        fresh_(shared_at<std::uint32_t>(plan.fresh_offset)),
        beam_(plan.beam_offset, plan.beam_capacity) {}

  /// Set the ranker's target before each walk.
  [[nodiscard]] NEARFIELD_DEVICE Ranking& ranker() { return ranker_; }

  /// Only the leader's beam holds the result.
  [[nodiscard]] NEARFIELD_DEVICE static bool is_leader() { return warp() == 0; }
  [[nodiscard]] NEARFIELD_DEVICE const Beam& beam() const { return beam_; }
  [[nodiscard]] NEARFIELD_DEVICE bool has_given_up() const {
    return was_cut_short_ || beam_.has_overflowed();
  }

  /// Walks the layers from the top one down to `lowest_guide`, and then `layer` at the full width.
  /// `query` selects the `allow` and `exclude` lists that apply.
  NEARFIELD_DEVICE void walk(std::uint32_t query, std::uint32_t layer, std::uint32_t lowest_guide) {
    query_ = query;
    beam_.clear();
    visited_.clear();
    layer_ = plan_.graph.layers;
    do {
      guides_ = layer_ > lowest_guide;
      layer_ = guides_ ? layer_ - 1 : layer;
      if (!guides_) {
        visited_.clear();  // Rows that the narrow beam rejected may suit the wider one.
      }
      if (is_leader()) {
        enter_layer();
      }
      sync_block();
      do {
        do {
          step();
        } while (board_.parents > 0);
        sync_block();
      } while (sharpen());
    } while (guides_);
  }

  /// After a walk, offers the beam the rows that are not in the graph.
  NEARFIELD_DEVICE void add_unlinked() {
    const std::uint32_t linked = plan_.graph.rows;
    if (linked < plan_.ranker.scan.table.rows) {
      offer(plan_.ranker.scan.table.rows - linked, [&](std::uint32_t index) {
        return is_eligible(linked + index) ? linked + index : compute::kNoRow;
      });
    }
  }

 private:
  /// A thread loads this many edges before it looks at any.
  static constexpr unsigned kEdgesAtOnce = kMultiWarp ? 1 : 4;

  [[nodiscard]] NEARFIELD_DEVICE static unsigned warp() { return kMultiWarp ? warp_index() : 0; }
  [[nodiscard]] NEARFIELD_DEVICE unsigned warp_bits() const {
    return kMultiWarp ? plan_.warp_bits : 0;
  }
  [[nodiscard]] NEARFIELD_DEVICE unsigned threads() const { return kWarpSize << warp_bits(); }

  [[nodiscard]] NEARFIELD_DEVICE bool is_eligible(std::uint32_t row) const {
    const ScanView& scan = plan_.ranker.scan;
    return compute::passes(scan.mask, row) && !scan.exclude.holds(query_, row) &&
           (scan.allow.offsets == nullptr || scan.allow.holds(query_, row));
  }

  [[nodiscard]] NEARFIELD_DEVICE std::uint8_t flags_of(std::uint32_t row) const {
    const bool counts = guides_ || plan_.room == plan_.ef || is_eligible(row);
    return Beam::kWaiting | (counts ? Beam::kEligible : 0);
  }

  /// Marks the keys from the layer above as unexpanded, and adds the layer's entry point. In the
  /// top layer, the entry point is also the first parent.
  NEARFIELD_DEVICE void enter_layer() {
    const bool is_top = beam_.is_empty();
    beam_.restart(guides_ ? compute::kGuideWidth : plan_.ef,
                  guides_ ? compute::kGuideWidth : plan_.room,
                  [&](std::uint32_t row) { return flags_of(row); });
    if constexpr (Ranking::kEstimates) {
      least_spread_ = NAN;
      row_scale_ = ranker_.scale_of(guides_  ? compute::kNoRow
                                    : is_top ? plan_.graph.entries[layer_]
                                             : compute::row_of(beam_.at(0)));
    }
    choose_parents();
    if (lane_index() == 0 && plan_.graph.layers > 0) {
      fresh_[board_.fresh++] = plan_.graph.entries[layer_];
      if (is_top) {
        board_.lists[board_.parents++] = plan_.graph.list(layer_, fresh_[0]);
      }
    }
  }

  NEARFIELD_DEVICE void step() {
    meet_neighbors();
    sync_block();
    offer(board_.fresh, [&](std::uint32_t index) { return fresh_[index]; });
    if (is_leader()) {
      choose_parents();
    }
    sync_block();
  }

  /// Picks the next step's parents. Leaves an upper layer once its best candidate is expanded.
  NEARFIELD_DEVICE void choose_parents() {
    was_cut_short_ = beam_.has_overflowed();
    std::uint32_t most = was_cut_short_ ? 0 : plan_.parents;
    if (guides_) {
      most = beam_.is_best_waiting() ? compute::kGuideWidth : 0;
    }
    if constexpr (Ranking::kEstimates) {
      is_blurred_ = is_beam_blurred();
      most = is_blurred_ ? 0 : most;
    }
    const std::uint32_t parents =
        beam_.take_parents(most, [&](std::uint32_t turn, std::uint32_t row) {
          board_.lists[turn] = plan_.graph.list(layer_, row);
        });
    if (lane_index() == 0) {
      board_.parents = parents;
      board_.fresh = 0;
      board_.newcomers = 0;
      board_.bound = beam_.bound();
    }
  }

  /// Whether the estimates of a full beam are too close together to be told apart.
  [[nodiscard]] NEARFIELD_DEVICE bool is_beam_blurred() {
    if (guides_ || !beam_.is_full() || ranker_.precision() == compute::Precision::kDirect) {
      return false;
    }
    const float near = compute::merit_of(beam_.at(beam_.size() / 4));
    const float spread = near - compute::merit_of(beam_.bound());
    // The noise only falls as a walk closes in, so it is seldom worked out again.
    if (!(spread > least_spread_)) {
      least_spread_ = compute::SketchWalk::kLeastSpread * ranker_.noise(row_scale_, near);
    }
    return !(spread > least_spread_) || lacks_estimate();
  }

  /// Whether noise may have pushed results out of the beam of a walk that has ended.
  [[nodiscard]] NEARFIELD_DEVICE bool is_beam_cramped() {
    if (!beam_.is_full()) {
      return false;
    }
    const compute::Key middle = beam_.eligible_at((plan_.ranker.scan.k - 1) / 2);
    row_scale_ = ranker_.scale_of(compute::row_of(middle));
    const float merit = compute::merit_of(middle);
    return !(merit - compute::merit_of(beam_.bound()) >
             compute::SketchWalk::kLeastMargin * ranker_.noise(row_scale_, merit));
  }

  [[nodiscard]] NEARFIELD_DEVICE bool lacks_estimate() const {
    return compute::merit_of(beam_.at(0)) == compute::kInfinity;
  }

  [[nodiscard]] NEARFIELD_DEVICE bool is_stranded() const {
    return beam_.is_full() && compute::SketchWalk::is_stranded(compute::merit_of(beam_.at(0)),
                                                               compute::merit_of(beam_.bound()));
  }

  /// How many of the beam's first keys may belong to results.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t count_finalists() const {
    const float last = compute::merit_of(beam_.eligible_at(plan_.ranker.scan.k - 1));
    const float least =
        last - compute::SketchWalk::kFinalistSpread * ranker_.noise(row_scale_, last);
    return least > -compute::kInfinity && !lacks_estimate()
               ? greater(beam_.count_better(compute::floor_key(least)),
                         beam_.size() / compute::SketchWalk::kFinalistShare)
               : beam_.size();
  }

  /// Follows the steps of a layer, in a walk that ranks by estimates. A blurred beam is ranked
  /// again at the next precision, and the walk goes on. Otherwise the finalists are scored
  /// directly, and it returns false. It also returns false for a stranded walk, which it sends back
  /// to the top layer.
  // NOLINTNEXTLINE(readability-function-cognitive-complexity)
  NEARFIELD_DEVICE bool sharpen() {
    using compute::Precision;
    if constexpr (Ranking::kEstimates) {
      if (guides_ || ranker_.precision() == Precision::kDirect) {
        return false;
      }
      if (is_leader()) {
        is_blurred_ = is_blurred_ || is_beam_cramped();
        const std::uint32_t count = is_blurred_ ? beam_.size() : count_finalists();
        if (lane_index() == 0) {
          board_.reranked = was_cut_short_ ? 0 : count;
        }
      }
      const bool goes_on = sync_block_any(is_leader() && is_blurred_);
      const bool is_coarse = ranker_.precision() == Precision::kCoarse;
      ranker_.set_precision(goes_on && is_coarse ? Precision::kFine : Precision::kDirect);
      const std::uint32_t count = board_.reranked;
      for (std::uint32_t first = 0; first < count; first += threads()) {
        const std::uint32_t index = first + own_share(count - first);
        const std::uint32_t row = index < count ? beam_.row_at(index, !goes_on) : compute::kNoRow;
        if (row != compute::kNoRow) {
          ranker_.prefetch_row(row);
        }
        const compute::Key key = ranker_.rank(row);
        if (index < count) {
          beam_.set_key(index, key);
        }
      }
      if (goes_on) {
        visited_.clear();  // Rows that the blurred beam rejected get another chance.
      }
      sync_block();
      if (is_leader()) {
        beam_.reorder(count, newcomers_);
        goes_on ? choose_parents() : publish_bound();
      }
      if (!sync_block_any(goes_on && is_coarse && is_leader() && is_stranded())) {
        return goes_on;
      }
      ranker_.set_precision(Precision::kDirect);
      beam_.clear();
      layer_ = plan_.graph.layers;
      guides_ = true;
    }
    return false;
  }

  /// Shares out up to threads() of `count` items evenly among the warps. Returns this lane's, or a
  /// number past them all.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t own_share(std::uint32_t count) const {
    const std::uint32_t even = ((lesser(count, threads()) - 1) >> warp_bits()) + 1;
    const std::uint32_t share = kMultiWarp ? round_up(even, kRowsAtOnce) : kWarpSize;
    return lane_index() < share ? warp() * share + lane_index() : count;
  }

  /// Lists the parents' unvisited neighbours. Each parent gets a power of two of threads.
  NEARFIELD_DEVICE void meet_neighbors() const {
    const std::uint32_t degree = plan_.graph.degree(layer_);
    const std::uint32_t bits = plan_.list_bits + (layer_ == 0 ? 1 : 0);
    const std::uint32_t edges = board_.parents << bits;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = warp() * kWarpSize + lane_index(); first < edges;
         first += kEdgesAtOnce * threads()) {
      std::uint32_t rows[kEdgesAtOnce];
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kEdgesAtOnce; ++i) {
        const std::uint32_t edge = first + i * threads();
        const std::uint32_t slot = edge & ((1U << bits) - 1);
        rows[i] = edge < edges && slot < degree ? load_global(board_.lists[edge >> bits] + slot)
                                                : compute::kNoRow;
      }
      NEARFIELD_UNROLL
      for (const std::uint32_t row : rows) {
        if (row != compute::kNoRow && visited_.meet(row)) {
          if (kMultiWarp && plan_.prefetches_rows) {
            ranker_.prefetch_row(row);
          }
          fresh_[atomic_add(&board_.fresh, 1)] = row;
        }
      }
    }
  }

  /// Scores `count` rows, of which some may be kNoRow, and merges them. The leader returns last.
  template <class RowAt>
  NEARFIELD_DEVICE void offer(std::uint32_t count, RowAt row_at) {
    for (std::uint32_t first = 0;; first += threads()) {
      const std::uint32_t left = count - first;
      const std::uint32_t index = own_share(left);
      if (kMultiWarp ? any_lane(index < left) : left > 0) {
        const compute::Key bound = board_.bound;
        const compute::Key key =
            ranker_.rank(index < left ? row_at(first + index) : compute::kNoRow);
        if (key > bound) {
          newcomers_[atomic_add(&board_.newcomers, 1)] = key;
        }
      }
      sync_block();
      const bool is_last = left <= threads();
      if (is_leader() && (is_last || board_.newcomers >= kWarpSize / 2)) {
        admit_newcomers();
      }
      if (is_last) {
        return;
      }
      sync_block();
    }
  }

  NEARFIELD_DEVICE void admit_newcomers() {
    const std::uint32_t count = board_.newcomers;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = 0; first < count; first += kWarpSize) {
      beam_.merge(newcomers_ + first, lesser(count - first, kWarpSize), [&](std::uint32_t row) {
        if (kMultiWarp && layer_ == 0 && row < plan_.graph.rows) {
          prefetch(plan_.graph.list(0, row));
        }
        return flags_of(row);
      });
    }
    publish_bound();
  }

  NEARFIELD_DEVICE void publish_bound() {
    sync_warp();
    if (lane_index() == 0) {
      board_.newcomers = 0;
      board_.bound = beam_.bound();
    }
  }

  const WalkPlan& plan_;
  Ranking ranker_;
  Visited visited_;
  Board& board_;
  compute::Key* newcomers_;
  std::uint32_t* fresh_;
  Beam beam_;
  std::uint32_t query_ = 0;
  std::uint32_t layer_ = 0;
  bool guides_ = false;  ///< Whether this is an upper layer, walked with the narrow beam.
  bool was_cut_short_ = false;
  bool is_blurred_ = false;
  float least_spread_ = 0;
  float row_scale_ = 0;  ///< The sketch's scale for the row at which the last layer starts.
};

}  // namespace nearfield::gpu
