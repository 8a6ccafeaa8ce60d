#include "collection/browse/facets.h"

#include <algorithm>
#include <span>
#include <utility>

#include "collection/browse/selection.h"

namespace nearfield::collection {
namespace {

using Counts = std::vector<std::uint32_t>;

/// Adds `step`, modulo 2^32, to the count of each value that one of a chunk's `rows` has.
void add_counts(Counts& counts, const Ordinals& ordinals, const ColumnChunk& chunk,
                const Bitmap& rows, std::uint32_t step) {
  for (const EntryGroup& group : chunk.groups()) {
    const std::span ordinal_of = ordinals.of(group);
    const std::span<const std::uint16_t> ranks = group.ordered().ranks;
    if (group.rows.empty()) {
      for (const std::uint32_t row : rows.list()) {
        counts[ordinal_of[ranks[row]]] += step;
      }
    } else if (!group.has_repeats && rows.count() > 0) {
      for (std::size_t entry = 0; entry < ranks.size(); ++entry) {
        counts[ordinal_of[ranks[entry]]] += step * (rows.contains(group.rows[entry]) ? 1 : 0);
      }
    }
  }
}

/// For each ordinal, how many selected rows have it. If most are selected, it takes the others
/// from the totals.
Counts count_selected(std::span<const SelectedChunk> chunks, const Ordinals& ordinals) {
  std::size_t selected = 0;
  std::size_t all = 0;
  for (const SelectedChunk& one : chunks) {
    selected += one.selected.count();
    all += one.selected.rows();
  }
  const bool subtracts = selected > all / 2;
  Counts counts = subtracts ? ordinals.totals() : Counts(ordinals.totals().size());
  for (const SelectedChunk& one : chunks) {
    Bitmap rows = one.selected;
    if (subtracts) {
      rows.flip();
    }
    add_counts(counts, ordinals, *one.chunk, rows, subtracts ? ~0U : 1U);
  }
  return counts;
}

/// The ordinals of the `limit` highest counts above 0. Of equal counts, the lower ordinal is first.
RowList commonest(const Counts& counts, std::size_t limit) {
  const auto is_before = [&](std::uint32_t a, std::uint32_t b) {
    return std::pair(counts[b], a) < std::pair(counts[a], b);
  };
  RowList best;
  std::uint32_t to_beat = 0;
  for (std::uint32_t ordinal = 0; limit > 0 && ordinal < counts.size(); ++ordinal) {
    if (counts[ordinal] <= to_beat) {
      continue;
    }
    best.push_back(ordinal);
    if (best.size() / 2 >= limit) {
      std::nth_element(best.data(), &best[limit - 1], best.data() + best.size(), is_before);
      best.resize(limit);
      to_beat = counts[best.back()];
    }
  }
  std::ranges::sort(best, is_before);
  best.resize(std::min(best.size(), limit));
  return best;
}

/// A moment as one of the selected rows spells it.
Value spelling_of(std::uint32_t ordinal, std::span<const SelectedChunk> chunks,
                  const Ordinals& ordinals) {
  for (const SelectedChunk& one : chunks) {
    for (const EntryGroup& group : one.chunk->groups()) {
      const std::span ordinal_of = ordinals.of(group);
      const auto [first, end] = std::ranges::equal_range(ordinal_of, ordinal);
      for (const std::uint16_t entry :
           group.ordered().postings_of(first - ordinal_of.begin(), end - ordinal_of.begin())) {
        if (one.selected.contains(group.row_of(entry))) {
          return group.values.distinct[group.values.ranks[entry]];
        }
      }
    }
  }
  return {};
}

}  // namespace

std::vector<Facet> count_facets(const State& state, std::string_view key,
                                const FacetOptions& options) {
  Cancellation cancellation(options.call.timeout, options.call.interrupt);
  const Subject subject = subject_of(key);
  const std::vector<SelectedChunk> chunks =
      select_chunks(state, subject, rows_passing(state, options.where, cancellation), cancellation);
  if (chunks.empty()) {
    return {};
  }
  Chunks column(chunks.size());
  std::ranges::transform(chunks, column.begin(), &SelectedChunk::chunk);
  const auto ordinals =
      state.columns_of({state.records}).ordinals(subject, std::move(column), cancellation);

  Counts counts = count_selected(chunks, *ordinals);
  // The two kinds that are no facets sort first and last.
  for (const auto end : {0U, static_cast<std::uint32_t>(counts.size() - 1)}) {
    const Value::Kind kind = ordinals->value(end).kind;
    if (kind == Value::Kind::kAbsent || kind == Value::Kind::kContainer) {
      counts[end] = 0;
    }
  }
  std::vector<Facet> facets;
  for (const std::uint32_t ordinal : commonest(counts, options.limit.value_or(counts.size()))) {
    const Value& value = ordinals->value(ordinal);
    const bool is_moment = value.kind == Value::Kind::kMoment;
    facets.push_back(
        {json_of(is_moment ? spelling_of(ordinal, chunks, *ordinals) : value), counts[ordinal]});
  }
  return facets;
}

}  // namespace nearfield::collection
