#include "collection/browse/facets.h"

#include <algorithm>
#include <deque>
#include <span>
#include <utility>

#include "collection/browse/selection.h"
#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

using Counts = std::vector<std::uint32_t>;

/// A group, and those rows of its chunk that are to be counted.
struct Tally {
  const EntryGroup* group;
  std::span<const std::uint32_t> ordinal_of;
  const Bitmap* rows;
};

/// Adds `step`, modulo 2^32, to the count of each counted row's value, for a range of ordinals.
/// Going by the postings reads all memory in order.
void add_counts(Counts& counts, const Tally& tally, const TaskRange& range, std::uint32_t step) {
  const auto rank_of = [&](std::size_t ordinal) -> std::size_t {
    return std::ranges::lower_bound(tally.ordinal_of, static_cast<std::uint32_t>(ordinal)) -
           tally.ordinal_of.begin();
  };
  const Dictionary& dictionary = tally.group->ordered();
  const std::size_t end = rank_of(range.end);
  for (std::size_t rank = rank_of(range.first); rank < end; ++rank) {
    std::uint32_t count = 0;
    for (const std::uint16_t entry : dictionary.postings_of(rank, rank + 1)) {
      count += tally.rows->contains(tally.group->row_of(entry)) ? 1 : 0;
    }
    counts[tally.ordinal_of[rank]] += step * count;
  }
}

/// For each ordinal, how many selected rows have it. If most are selected, it takes the others
/// from the totals.
Counts count_selected(std::span<const SelectedChunk> chunks, const Ordinals& ordinals,
                      Cancellation& cancellation) {
  constexpr std::size_t kPostingsPerLookup = 8;  // One row's lookup costs as much as so many.
  constexpr std::size_t kOrdinalsPerTask = 1U << 15;
  std::size_t selected = 0;
  std::size_t all = 0;
  for (const SelectedChunk& one : chunks) {
    selected += one.selected.count();
    all += one.selected.rows();
  }
  const bool subtracts = selected > all / 2;
  const std::uint32_t step = subtracts ? ~0U : 1U;
  Counts counts = subtracts ? ordinals.totals() : Counts(ordinals.totals().size());
  std::deque<Bitmap> counted;
  std::vector<Tally> tallies;
  for (const SelectedChunk& one : chunks) {
    Bitmap& rows = counted.emplace_back(one.selected);
    if (subtracts) {
      rows.flip();
    }
    for (const EntryGroup& group : one.chunk->groups()) {
      const std::span ordinal_of = ordinals.of(group);
      if (group.rows.empty() && rows.count() * kPostingsPerLookup < rows.rows()) {
        for (const std::uint32_t row : rows.list()) {
          counts[ordinal_of[group.ordered().ranks[row]]] += step;
        }
      } else if (!group.has_repeats && rows.count() > 0) {
        tallies.push_back({&group, ordinal_of, &rows});
      }
    }
  }
  for_each_range(tallies.empty() ? 0 : counts.size(), kOrdinalsPerTask, cancellation,
                 [&](const TaskRange& range) {
                   for (const Tally& tally : tallies) {
                     add_counts(counts, tally, range, step);
                   }
                 });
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
Value written_moment(std::uint32_t ordinal, std::span<const SelectedChunk> chunks,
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

  Counts counts = count_selected(chunks, *ordinals, cancellation);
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
        {json_of(is_moment ? written_moment(ordinal, chunks, *ordinals) : value), counts[ordinal]});
  }
  return facets;
}

}  // namespace nearfield::collection
