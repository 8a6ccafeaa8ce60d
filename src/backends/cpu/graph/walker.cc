#include "backends/cpu/graph/walker.h"

#include <cstdint>
#include <utility>

namespace nearfield::cpu {

using compute::Key;
using compute::Precision;

namespace {

/// How many of the best keys show whether a walk by sketch is blurred.
std::size_t sample_width(const Walker::Limits& limits) {
  return std::max(compute::SketchWalk::width(limits.ef, limits.k), 16U);
}

/// The most keys that a walk by sketch keeps. It expands only the best `ef`; the rest are kept for
/// as long as they may be finalists.
std::size_t sketch_width(const Walker::Limits& limits) {
  return std::max({sample_width(limits), 4 * std::size_t{limits.k}, 2 * std::size_t{limits.ef}});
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
    beam_rows = add(by_sketch ? width * sizeof(std::uint32_t) : 0);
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
  std::size_t beam_rows;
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
      beam_rows_(reinterpret_cast<std::uint32_t*>(memory + layout.beam_rows)),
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
    static_cast<void>(walk({.layer = layer, .is_guide = true, .start = descent, .eligible = {}}));
    std::ranges::copy(beam_.keys(), descent.best.begin());
    descent.route = descent.route << 16 | (compute::row_of(descent.best[0]) & 0xFFFFU);
  }
  descent.precision = precision_;
  return descent;
}

bool Walker::search(std::uint32_t layer, const Descent& descent,
                    const Eligible& eligible) noexcept {
  const Leg leg{.layer = layer, .is_guide = false, .start = descent, .eligible = eligible};
  precision_ = descent.precision;
  visited_.clear();
  if (layer >= graph_.layers) {
    reset_beam(leg);
    return true;
  }
  Ending ending = walk(leg);
  if (ending == Ending::kStranded) {
    precision_ = Precision::kDirect;
    const Descent direct = descend(layer + 1);
    visited_.clear();
    ending = walk({.layer = layer, .is_guide = false, .start = direct, .eligible = eligible});
  }
  if (ending == Ending::kOverBudget) {
    return false;
  }
  while (precision_ != Precision::kDirect) {
    raise_precision(leg,
                    sketch_ranker_.list_finalists(beam_.keys(), limits_.k, precision_, beam_rows_));
  }
  return true;
}

Walker::Ending Walker::walk(const Leg& leg) noexcept {
  const std::size_t budget = leg.is_guide ? SIZE_MAX : limits_.budget;
  reset_beam(leg);
  for (const Key key : leg.start.best) {
    if (key != compute::kNoKey) {
      visited_.meet(std::array{compute::row_of(key)});
      offer({&key, 1}, leg);
    }
  }
  visit({&graph_.entries[leg.layer], 1}, leg);
  while (true) {
    while (precision_ != Precision::kDirect && !review_beam(leg)) {
      start_again(leg);
      if (is_stranded(leg)) {
        return Ending::kStranded;
      }
    }
    const std::uint32_t parent = take_parent();
    if (parent == compute::kNoRow) {
      if (sketch_ranker_.is_behind()) {
        offer(sketch_ranker_.rank_behind({}, precision_, beam_.bound()), leg);
      } else if (precision_ != Precision::kDirect && !leg.is_guide &&
                 sketch_ranker_.is_cramped(beam_.keys(), limits_.k, beam_.bound(), precision_)) {
        start_again(leg);
      } else {
        return Ending::kDone;
      }
      continue;
    }
    const bool is_starved =
        !leg.is_guide && visited_.size() > limits_.patience && beam_.bound() == compute::kNoKey;
    if (visited_.size() > budget || is_starved) {
      return Ending::kOverBudget;
    }
    const std::span list(graph_.list(leg.layer, parent), graph_.degree(leg.layer));
    if (precision_ == Precision::kDirect || leg.is_guide) {
      visit(list, leg);
    } else {
      // Sketches take less time to rank than to arrive from memory. So this parent's neighbours
      // are only prefetched, while those of the parent before it are ranked.
      offer(sketch_ranker_.rank_behind(visited_.meet(list), precision_, beam_.bound()), leg);
    }
  }
}

void Walker::reset_beam(const Leg& leg) noexcept {
  const std::size_t depth = leg.is_guide ? compute::kGuideWidth : limits_.ef;
  const bool is_wide = !leg.is_guide && precision_ != Precision::kDirect;
  beam_.reset(is_wide ? sketch_width(limits_) : depth, depth);
  detour_count_ = 0;
  sketch_ranker_.forget();
}

bool Walker::review_beam(const Leg& leg) noexcept {
  const std::span<const Key> keys = beam_.keys();
  if (!keys.empty() && compute::merit_of(keys.front()) == compute::kInfinity) {
    return false;
  }
  if (leg.is_guide) {
    return keys.size() < compute::kGuideWidth || !sketch_ranker_.is_lost(keys, precision_);
  }
  const std::size_t sample = sample_width(limits_);
  if (keys.size() < sample) {
    return true;
  }
  if (sketch_ranker_.is_blurred(keys.first(sample), precision_) ||
      (keys.size() == sketch_width(limits_) && sketch_ranker_.is_blurred(keys, precision_))) {
    return false;
  }
  if (sample < sketch_width(limits_)) {
    beam_.cut_at(
        std::min(keys[sample - 1] - 1, sketch_ranker_.finalist_floor(keys, limits_.k, precision_)));
  }
  return true;
}

bool Walker::is_stranded(const Leg& leg) const noexcept {
  const std::span<const Key> keys = beam_.keys();
  return !leg.is_guide && precision_ == Precision::kFine && keys.size() >= limits_.k &&
         compute::SketchWalk::is_stranded(
             compute::merit_of(keys.front()),
             compute::merit_of(keys[std::min(keys.size(), sample_width(limits_)) - 1]));
}

void Walker::raise_precision(const Leg& leg, std::size_t count) noexcept {
  const std::span rows(beam_rows_, count);
  precision_ = precision_ == Precision::kCoarse ? Precision::kFine : Precision::kDirect;
  reset_beam(leg);
  const Split parts{.count = rows.size(), .step = SketchBatch::kCapacity};
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (const Key key : rank(rows.subspan(parts[part].first, parts[part].size()))) {
      if (key > beam_.bound()) {
        beam_.insert(key);
      }
    }
  }
}

void Walker::start_again(const Leg& leg) noexcept {
  std::ranges::transform(beam_.keys(), beam_rows_, compute::row_of);
  raise_precision(leg, beam_.keys().size());
  visited_.clear();
  for (const Key key : beam_.keys()) {
    visited_.meet(std::array{compute::row_of(key)});
  }
  std::array<std::uint32_t, 1 + compute::kGuideWidth> starts{graph_.entries[leg.layer]};
  std::ranges::transform(leg.start.best, starts.begin() + 1, compute::row_of);
  visit(starts, leg);
}

std::span<const Key> Walker::rank(std::span<const std::uint32_t> rows) noexcept {
  return precision_ == Precision::kDirect ? ranker_.rank(rows)
                                          : sketch_ranker_.rank(rows, precision_, beam_.bound());
}

void Walker::visit(std::span<const std::uint32_t> list, const Leg& leg) noexcept {
  offer(rank(visited_.meet(list)), leg);
}

void Walker::offer(std::span<const Key> keys, const Leg& leg) noexcept {
  for (const Key key : keys) {
    if (key <= beam_.bound()) {
      continue;
    }
    const std::uint32_t row = compute::row_of(key);
    const bool may_expand = key > beam_.horizon();
    if (may_expand) {
      const std::uint32_t* list = graph_.list(leg.layer, row);
      __builtin_prefetch(list);
      __builtin_prefetch(list + graph_.degree(leg.layer) - 1);
    }
    if (leg.eligible(row)) {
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
