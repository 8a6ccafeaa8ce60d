#include "collection/filter/column_chunk.h"

#include <algorithm>
#include <array>
#include <limits>
#include <memory_resource>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/elements.h"

namespace nearfield::collection {
namespace {

/// The entries whose rank `passes`. They are tested into bytes, which vectorises, and then packed.
template <class Passes>
Bitmap entries_where(std::span<const std::uint16_t> ranks, Passes passes) {
  std::vector<std::uint32_t> words(Bitmap::words_for(ranks.size()));
  std::array<std::uint8_t, 1024> bytes{};
  for (std::size_t first = 0; first < ranks.size(); first += bytes.size()) {
    const auto some = ranks.subspan(first, std::min(bytes.size(), ranks.size() - first));
    std::ranges::transform(some, bytes.begin(), passes);
    for (std::size_t word = 0; word < Bitmap::words_for(some.size()); ++word) {
      std::uint32_t bits = 0;
      for (std::size_t bit = 0; bit < Bitmap::kWordBits; bit += 8) {
        const auto eight = load_element<std::uint64_t>(
            reinterpret_cast<const std::byte*>(&bytes[word * Bitmap::kWordBits + bit]));
        // The product shifts each byte's low bit to its own place in the top byte.
        bits |= static_cast<std::uint32_t>(eight * 0x0102'0408'1020'4080 >> 56) << bit;
      }
      words[first / Bitmap::kWordBits + word] = bits;
    }
  }
  return {static_cast<std::uint32_t>(ranks.size()), std::move(words)};
}

struct HashValue {
  std::size_t operator()(const Value& value) const noexcept {
    const std::size_t of_text = value.text.empty() ? 0 : std::hash<std::string_view>()(value.text);
    return of_text + std::hash<double>()(value.number) + value.remainder;
  }
};

/// Calls `visit(first, end)` for each range of ranks whose values are in the set, if it had no
/// predicates.
template <class Visit>
void visit_ranks(const Dictionary& dictionary, const ValueSet& set, const Visit& visit) {
  const std::vector<Value>& distinct = dictionary.distinct;
  const auto place_of = [&](const Value& value, bool after) {
    return after ? std::ranges::upper_bound(distinct, value)
                 : std::ranges::lower_bound(distinct, value);
  };
  const auto first = place_of(set.lower.value, !set.lower.is_included);
  const auto last = std::max(first, place_of(set.upper.value, set.upper.is_included));
  const auto visit_range = [&](auto from, auto to) {
    visit(static_cast<std::uint16_t>(from - distinct.begin()),
          static_cast<std::uint16_t>(to - distinct.begin()));
  };
  // Both the values and the members ascend. The fewer are looked up among the others.
  if (!set.members) {
    visit_range(first, last);
  } else if (last - first <= std::ssize(*set.members)) {
    for (auto value = first; value != last; ++value) {
      if (std::ranges::binary_search(*set.members, *value)) {
        visit_range(value, value + 1);
      }
    }
  } else {
    for (const Value& member : *set.members) {
      const auto value = std::lower_bound(first, last, member);
      if (value != last && *value == member) {
        visit_range(value, value + 1);
      }
    }
  }
}

/// For each rank, whether its value is in the set. Only the ranks in `tested` meet the predicates,
/// and each of those once.
std::vector<std::uint8_t> wanted_ranks(const Dictionary& dictionary, const ValueSet& set,
                                       std::span<const std::uint16_t> tested) {
  std::vector<std::uint8_t> wanted(dictionary.distinct.size());
  visit_ranks(dictionary, set, [&](std::uint16_t first, std::uint16_t end) {
    std::fill(wanted.begin() + first, wanted.begin() + end, 1);
  });
  if (!set.predicates.empty()) {
    std::vector<std::uint8_t> is_tested(wanted.size());
    for (const std::uint16_t rank : tested) {
      is_tested[rank] = 1;
    }
    for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
      const auto holds = [&](const auto& predicate) {
        return predicate(dictionary.distinct[rank]);
      };
      const bool is_due = wanted[rank] != 0 && is_tested[rank] != 0;
      wanted[rank] = is_due && std::ranges::all_of(set.predicates, holds) ? 1 : 0;
    }
  }
  return wanted;
}

/// The entries whose value is in the set. `among` is as in ColumnChunk::matching.
Bitmap entries_in(const Dictionary& dictionary, const ValueSet& set, const RowList* among) {
  std::vector<std::uint16_t> chosen;
  if (among != nullptr) {
    chosen.resize(among->size());
    std::ranges::transform(*among, chosen.begin(),
                           [&](std::uint32_t entry) { return dictionary.ranks[entry]; });
  }
  const std::span<const std::uint16_t> tested = among != nullptr ? chosen : dictionary.ranks;
  if (!set.predicates.empty() || (set.members && set.members->size() > 1)) {
    const std::vector<std::uint8_t> wanted = wanted_ranks(dictionary, set, tested);
    return entries_where(tested,
                         [table = wanted.data()](std::uint16_t rank) { return table[rank]; });
  }
  std::uint16_t lowest = 0;
  std::uint16_t count = 0;
  visit_ranks(dictionary, set, [&](std::uint16_t first, std::uint16_t end) {
    lowest = first;
    count = static_cast<std::uint16_t>(end - first);
  });
  return entries_where(tested, [=](std::uint16_t rank) {
    return static_cast<std::uint16_t>(rank - lowest) < count;
  });
}

Bitmap entries_passing(const EntryGroup& group, const Test& test, const RowList* among) {
  Bitmap passing = entries_in(group.values, test.values, among);
  if (group.moments && test.has_date_operand) {
    ValueSet all_moments;
    all_moments.keep_side({{Value::Kind::kMoment, std::numeric_limits<double>::lowest()}, true},
                          /*above=*/true);
    Bitmap not_dates = entries_in(*group.moments, all_moments, among);
    not_dates.flip();
    passing.intersect(not_dates);
    Bitmap dates = entries_in(*group.moments, test.date_moments, among);
    dates.intersect(entries_in(group.values, test.date_texts, among));
    passing.unite(dates);
  }
  return passing;
}

/// For a group after the first: the bits to set in the result of ColumnChunk::matching.
RowList bits_passing(const EntryGroup& group, const Test& test, const RowList* among) {
  RowList entries;
  RowList bits;
  if (among != nullptr) {
    auto entry = group.rows.begin();
    for (auto row = std::ranges::lower_bound(*among, std::uint32_t{*entry});
         row != among->end() && entry != group.rows.end(); ++row) {
      entry = std::lower_bound(entry, group.rows.end(), *row);
      for (; entry != group.rows.end() && *entry == *row; ++entry) {
        entries.push_back(static_cast<std::uint32_t>(entry - group.rows.begin()));
        bits.push_back(static_cast<std::uint32_t>(row - among->begin()));
      }
    }
  }
  RowList found = entries_passing(group, test, among != nullptr ? &entries : nullptr).list();
  for (std::uint32_t& one : found) {
    one = among != nullptr ? bits[one] : group.rows[one];
  }
  return found;
}

/// Calls `visit(entries)` for the entries that ColumnChunk::list_postings lists.
template <class Visit>
void visit_postings(const EntryGroup& group, const Test& test, const Visit& visit) {
  const auto visit_set = [&](const Dictionary& dictionary, const ValueSet& set) {
    visit_ranks(dictionary, set, [&](std::uint16_t first, std::uint16_t end) {
      visit(dictionary.postings_of(first, end));
    });
  };
  visit_set(group.values, test.values);
  if (group.moments && test.has_date_operand) {
    visit_set(*group.moments, test.date_moments);
  }
}

std::size_t bytes_of(const Dictionary& dictionary) noexcept {
  return dictionary.text->capacity() + dictionary.distinct.size() * sizeof(Value) +
         (2 * dictionary.ranks.size() + dictionary.posting_starts.size()) * sizeof(std::uint16_t);
}

EntryGroup make_group(std::span<const Value> entries, std::span<const std::uint16_t> rows,
                      bool has_repeats) {
  EntryGroup group{Dictionary(entries), std::nullopt, {rows.begin(), rows.end()}, has_repeats};
  const Dictionary& values = group.values;
  if (std::ranges::any_of(values.distinct, [](auto& one) { return moment_of(one).has_value(); })) {
    std::vector<Value> distinct(values.distinct.size());
    std::ranges::transform(values.distinct, distinct.begin(), comparable);
    std::vector<Value> moments(entries.size());
    std::ranges::transform(values.ranks, moments.begin(),
                           [&](std::uint16_t rank) { return distinct[rank]; });
    group.moments.emplace(moments);
  }
  return group;
}

/// The values of rows after their first, on their way into groups.
struct FurtherEntries {
  void add(const Value& value, std::uint32_t row) {
    values.push_back(value);
    rows.push_back(static_cast<std::uint16_t>(row));
  }

  void append_to(std::vector<EntryGroup>& groups, bool has_repeats) const {
    for (std::size_t first = 0; first < values.size(); first += ColumnChunk::kMostRows) {
      const auto count = std::min<std::size_t>(ColumnChunk::kMostRows, values.size() - first);
      groups.push_back(make_group(std::span(values).subspan(first, count),
                                  std::span(rows).subspan(first, count), has_repeats));
    }
  }

  std::vector<Value> values;
  std::vector<std::uint16_t> rows;
};

}  // namespace

Dictionary::Dictionary(std::span<const Value> entries) : ranks(entries.size()) {
  // Most columns have few distinct values, and only those are sorted.
  std::pmr::monotonic_buffer_resource nodes;
  std::pmr::unordered_map<Value, std::uint16_t, HashValue> rank_of(&nodes);
  std::vector<const std::uint16_t*> places;
  places.reserve(entries.size());
  for (const Value& entry : entries) {
    places.push_back(&rank_of[entry]);
  }
  distinct.reserve(rank_of.size());
  for (const auto& [value, rank] : rank_of) {
    distinct.push_back(value);
  }
  std::ranges::sort(distinct);
  for (std::size_t rank = 0; rank < distinct.size(); ++rank) {
    rank_of[distinct[rank]] = static_cast<std::uint16_t>(rank);
    *text += distinct[rank].text;
  }
  std::size_t offset = 0;
  for (Value& value : distinct) {
    value.text = std::string_view(*text).substr(offset, value.text.size());
    offset += value.text.size();
  }
  std::ranges::transform(places, ranks.begin(), [](const std::uint16_t* rank) { return *rank; });

  // The postings are a counting sort of the entries by rank.
  posting_starts.resize(distinct.size() + 1);
  for (const std::uint16_t rank : ranks) {
    ++posting_starts[rank];
  }
  std::partial_sum(posting_starts.begin(), posting_starts.end(), posting_starts.begin());
  postings.resize(ranks.size());
  for (std::size_t entry = ranks.size(); entry-- > 0;) {
    postings[--posting_starts[ranks[entry]]] = static_cast<std::uint16_t>(entry);
  }
}

ColumnChunk::ColumnChunk(const Subject& subject, const MetadataLog& log, std::uint32_t first_row,
                         std::uint32_t rows) {
  JsonParser parser;
  std::pmr::monotonic_buffer_resource texts;
  std::vector<Value> found;
  const std::function<void(Value)> keep = [&](Value value) {
    if (const std::size_t size = value.text.size(); size > 0) {
      auto* kept = static_cast<char*>(texts.allocate(size, 1));
      value.text = {kept, value.text.copy(kept, size)};
    }
    found.push_back(value);
  };
  std::vector<Value> firsts(rows);
  FurtherEntries others;
  FurtherEntries repeats;
  std::vector<std::pair<Value, Value>> sorted;  // Each value after its comparable form.
  for (std::uint32_t row = 0; row < rows; ++row) {
    found.clear();
    if (subject.is_of_id()) {
      const std::string_view id = log.records.id(log.row(first_row + row));
      found.push_back(subject.kind == Subject::Kind::kId
                          ? Value{.kind = Value::Kind::kString, .is_plain_text = true, .text = id}
                          : integer_in(id).value_or(Value()));
    } else {
      visit_subject(parser.parse(log.metadata(first_row + row)), subject, keep);
    }
    if (found.size() <= 1) {
      firsts[row] = found.empty() ? Value() : found.front();
      continue;
    }
    sorted.clear();
    for (const Value& value : found) {
      sorted.emplace_back(comparable(value), value);
    }
    std::ranges::sort(sorted);
    firsts[row] = sorted.front().second;
    for (std::size_t i = 1; i < sorted.size(); ++i) {
      if (sorted[i] != sorted[i - 1]) {
        (sorted[i].first == sorted[i - 1].first ? repeats : others).add(sorted[i].second, row);
      }
    }
  }
  groups_.push_back(make_group(firsts, {}, /*has_repeats=*/false));
  others.append_to(groups_, /*has_repeats=*/false);
  repeats.append_to(groups_, /*has_repeats=*/true);
}

std::uint32_t ColumnChunk::rows() const noexcept {
  return static_cast<std::uint32_t>(groups_.front().values.ranks.size());
}

Bitmap ColumnChunk::matching(const Test& test, const RowList* among) const {
  Bitmap passing = entries_passing(groups_.front(), test, among);
  for (const EntryGroup& group : groups().subspan(1)) {
    passing.insert(bits_passing(group, test, among));
  }
  return passing;
}

void ColumnChunk::list_postings(const Test& test, RowList& rows) const {
  for (const EntryGroup& group : groups_) {
    visit_postings(group, test, [&](std::span<const std::uint16_t> entries) {
      for (const std::uint16_t entry : entries) {
        rows.push_back(group.row_of(entry));
      }
    });
  }
}

std::size_t ColumnChunk::count_postings(const Test& test) const {
  std::size_t count = 0;
  for (const EntryGroup& group : groups_) {
    visit_postings(group, test,
                   [&](std::span<const std::uint16_t> entries) { count += entries.size(); });
  }
  return count;
}

std::size_t ColumnChunk::bytes() const noexcept {
  std::size_t bytes = 0;
  for (const EntryGroup& group : groups_) {
    bytes += bytes_of(group.values) + (group.moments ? bytes_of(*group.moments) : 0) +
             group.rows.size() * sizeof(std::uint16_t);
  }
  return bytes;
}

}  // namespace nearfield::collection
