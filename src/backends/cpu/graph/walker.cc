#include "backends/cpu/graph/walker.h"

#include <limits>
#include <utility>

namespace nearfield::cpu {

using compute::Key;
using compute::Precision;

namespace {

/// How many keys a walk by sketch keeps, of which it expands the best `ef`. A beam that is not
/// blurred then reaches well past the errors of the best k, which are in its first quarter.
std::size_t sketch_width(const Walker::Limits& limits) {
  return std::max<std::size_t>({limits.ef, 4 * std::size_t{limits.k}, 16});
}

}  // namespace

/// Where a walker's arrays start in its memory.
struct Walker::Layout {
  Layout(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits) {
    const bool by_sketch = table.has_sketch() && limits.k > 0;
    const std::size_t width =
        by_sketch ? sketch_width(limits) : std::max(limits.ef, compute::kGuideWidth);
    // The last step may exceed the budget by one adjacency list.
    const std::size_t scored = std::size_t{limits.budget} + compute::kMostDegree;
    target = add(table.format().target_stride() * sizeof(float));
    integers = add(by_sketch ? 2 * compute::plane_bytes(table.format().dim) : 0);
    finalists = add(by_sketch ? width * sizeof(std::uint32_t) : 0);
    keys = add(width * sizeof(Key));
    waiting = add(width * sizeof(bool));
    visited = add(Visited::words_for(graph.shape.rows) * sizeof(std::uint32_t));
    detours = add(std::min<std::size_t>(limits.ineligible, scored) * sizeof(Key));
  }

  std::size_t add(std::size_t bytes) {
    return std::exchange(size, size + round_up(bytes, kCacheLine));
  }

  std::size_t size = 0;
  std::size_t target;
  std::size_t integers;
  std::size_t finalists;
  std::size_t keys;
  std::size_t waiting;
  std::size_t visited;
  std::size_t detours;
};

std::size_t Walker::bytes_for(const compute::RowTable& table, const compute::Graph& graph,
                              const Limits& limits) {
  return Layout(table, graph, limits).size;
}

Walker::Walker(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits,
               std::byte* memory)
    : Walker(table, graph, limits, memory, Layout(table, graph, limits)) {}

Walker::Walker(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits,
               std::byte* memory, const Layout& layout)
    : graph_(graph.view()),
      table_rows_(table.rows()),
      limits_(limits),
      has_sketch_(table.has_sketch()),
      ranker_(table, reinterpret_cast<float*>(memory + layout.target)),
      sketch_ranker_(table, reinterpret_cast<std::int8_t*>(memory + layout.integers)),
      visited_(reinterpret_cast<std::uint32_t*>(memory + layout.visited), graph.shape.rows),
      beam_(reinterpret_cast<Key*>(memory + layout.keys),
            reinterpret_cast<bool*>(memory + layout.waiting)),
      finalists_(reinterpret_cast<std::uint32_t*>(memory + layout.finalists)),
      detours_(reinterpret_cast<Key*>(memory + layout.detours)) {}

void Walker::aim_at_query(const float* query) noexcept {
  ranker_.aim_at_query(query);
  precision_ =
      has_sketch_ && sketch_ranker_.aim_at(query) ? Precision::kCoarse : Precision::kDirect;
}

void Walker::aim_at_row(std::uint32_t row) noexcept {
  ranker_.aim_at_row(row);
  precision_ = Precision::kDirect;
}

Descent Walker::descend(std::uint32_t lowest) noexcept {
  Descent descent;
  // Clear only once: a row that one layer rejects would be rejected again, as the beam only
  // improves.
  visited_.clear();
  for (std::uint32_t layer = graph_.layers; layer-- > lowest;) {
    beam_.reset(compute::kGuideWidth, compute::kGuideWidth);
    static_cast<void>(walk_layer(layer, descent, {}, std::numeric_limits<std::size_t>::max()));
    std::ranges::copy(beam_.keys(), descent.best.begin());
    descent.route = descent.route << 16 | (compute::row_of(descent.best[0]) & 0xFFFFU);
  }
  return descent;
}

bool Walker::search(std::uint32_t layer, const Descent& descent,
                    const Eligible& eligible) noexcept {
  Descent start = descent;
  while (precision_ != Precision::kDirect && layer < graph_.layers) {
    const Outcome outcome = walk_base_by_sketch(start, eligible);
    if (outcome != Outcome::kBlurred) {
      while (outcome == Outcome::kDone && precision_ != Precision::kDirect) {
        raise_precision(limits_.k);
      }
      return outcome == Outcome::kDone;
    }
    // The same rows tell whether the fine precision is worth a walk.
    if (precision_ == Precision::kFine) {
      precision_ = Precision::kDirect;
    } else {
      raise_precision(beam_.keys().size());
      precision_ = needs_precision(0) ? Precision::kDirect : Precision::kFine;
    }
    start = descend(1);
  }
  visited_.clear();
  beam_.reset(limits_.ef, limits_.ef);
  return layer >= graph_.layers || walk_layer(layer, start, eligible, limits_.budget);
}

void Walker::start_layer(std::uint32_t layer, const Descent& start,
                         const Eligible& eligible) noexcept {
  detour_count_ = 0;
  for (const Key key : start.best) {
    if (key != compute::kNoKey) {
      visited_.meet(std::array{compute::row_of(key)});
      offer({&key, 1}, layer, eligible);
    }
  }
  offer(rank(visited_.meet({&graph_.entries[layer], 1})), layer, eligible);
}

bool Walker::walk_layer(std::uint32_t layer, const Descent& start, const Eligible& eligible,
                        std::size_t budget) noexcept {
  start_layer(layer, start, eligible);
  while (true) {
    const std::uint32_t parent = take_parent();
    if (parent == compute::kNoRow || visited_.size() > budget) {
      return parent == compute::kNoRow;
    }
    offer(rank(visited_.meet({graph_.list(layer, parent), graph_.degree(layer)})), layer, eligible);
  }
}

// Sketches take less time to rank than to arrive from memory. So each parent is taken one step
// early, and its neighbours arrive while those of the parent before it are ranked.
Walker::Outcome Walker::walk_base_by_sketch(const Descent& start,
                                            const Eligible& eligible) noexcept {
  constexpr std::size_t kStepsPerCheck = 4;
  constexpr std::size_t kLeastSample = 8;
  const std::size_t width = sketch_width(limits_);
  visited_.clear();
  beam_.reset(width, limits_.ef);
  sketch_ranker_.forget();
  start_layer(0, start, eligible);
  for (std::size_t step = 1;; ++step) {
    const std::uint32_t parent = take_parent();
    if (parent == compute::kNoRow && !sketch_ranker_.is_behind()) {
      // With fewer than `ef` keys, the walk has seen every row.
      return needs_precision(std::max<std::size_t>(limits_.ef, kLeastSample)) ? Outcome::kBlurred
                                                                              : Outcome::kDone;
    }
    std::span<const std::uint32_t> fresh;
    if (parent != compute::kNoRow) {
      if (visited_.size() > limits_.budget) {
        return Outcome::kOutOfBudget;
      }
      fresh = visited_.meet({graph_.list(0, parent), graph_.degree(0)});
    }
    offer(sketch_ranker_.rank_behind(fresh, precision_, beam_.bound()), 0, eligible);
    if (step % kStepsPerCheck == 0 && needs_precision(width)) {
      return Outcome::kBlurred;
    }
  }
}

bool Walker::needs_precision(std::size_t least) const noexcept {
  const std::span<const Key> keys = beam_.keys();
  return !keys.empty() && (compute::merit_of(keys.front()) == compute::kInfinity ||
                           (keys.size() >= least && sketch_ranker_.is_blurred(keys, precision_)));
}

void Walker::raise_precision(std::size_t k) noexcept {
  const std::span rows(finalists_,
                       sketch_ranker_.list_finalists(beam_.keys(), k, precision_, finalists_));
  precision_ = precision_ == Precision::kCoarse ? Precision::kFine : Precision::kDirect;
  beam_.reset(sketch_width(limits_), limits_.ef);
  const Split parts{.count = rows.size(), .step = SketchBatch::kCapacity};
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (const Key key : rank(rows.subspan(parts[part].first, parts[part].size()))) {
      beam_.insert(key);
    }
  }
}

std::span<const Key> Walker::rank(std::span<const std::uint32_t> rows) noexcept {
  return precision_ == Precision::kDirect ? ranker_.rank(rows)
                                          : sketch_ranker_.rank(rows, precision_, beam_.bound());
}

void Walker::offer(std::span<const Key> keys, std::uint32_t layer,
                   const Eligible& eligible) noexcept {
  for (const Key key : keys) {
    if (key <= beam_.bound()) {
      continue;
    }
    const std::uint32_t row = compute::row_of(key);
    const bool may_expand = key > beam_.horizon();
    if (may_expand) {
      const std::uint32_t* list = graph_.list(layer, row);
      __builtin_prefetch(list);
      __builtin_prefetch(list + graph_.degree(layer) - 1);
    }
    if (eligible(row)) {
      beam_.insert(key);
    } else if (may_expand) {
      detours_[detour_count_++] = key;
      std::push_heap(detours_, detours_ + detour_count_);
    }
  }
}

std::uint32_t Walker::take_parent() noexcept {
  const Key next = beam_.next();
  if (detour_count_ > 0 && detours_[0] > std::max(next, beam_.horizon())) {
    std::pop_heap(detours_, detours_ + detour_count_);
    return compute::row_of(detours_[--detour_count_]);
  }
  if (next != compute::kNoKey) {
    beam_.advance();
  }
  return compute::row_of(next);
}

void Walker::add_unlinked(const Eligible& eligible) noexcept {
  constexpr std::size_t kAtOnce = 32;
  std::array<std::uint32_t, kAtOnce> rows;
  for (std::uint32_t row = graph_.rows; row < table_rows_;) {
    std::size_t count = 0;
    for (; row < table_rows_ && count < kAtOnce; ++row) {
      rows[count] = row;
      count += static_cast<std::size_t>(eligible(row));
    }
    for (const Key key : ranker_.rank(std::span(rows).first(count))) {
      if (key > beam_.bound()) {
        beam_.insert(key);
      }
    }
  }
}

}  // namespace nearfield::cpu
