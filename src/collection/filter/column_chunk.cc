#include "collection/filter/column_chunk.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>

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

}  // namespace

/// Up to kMostRows values, each as its rank among the distinct ones. Owns their text.
struct Dictionary {
  explicit Dictionary(std::span<const Value> entries) : ranks(entries.size()) {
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
    make_postings();
  }

  /// A counting sort of the entries by rank.
  void make_postings() {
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

  [[nodiscard]] std::size_t bytes() const noexcept {
    return text->capacity() + distinct.size() * sizeof(Value) +
           (ranks.size() + postings.size() + posting_starts.size()) * sizeof(std::uint16_t);
  }

  /// Calls `visit(first, end)` for each range of ranks whose values are in the set.
  template <class Visit>
  void visit_ranks(const ValueSet& set, const Visit& visit) const {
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

  /// Calls `visit(entries)` for the entries whose value is in the set.
  template <class Visit>
  void visit_postings(const ValueSet& set, const Visit& visit) const {
    visit_ranks(set, [&](std::uint16_t first, std::uint16_t end) {
      visit(std::span(postings).first(posting_starts[end]).subspan(posting_starts[first]));
    });
  }

  /// The entries whose value is in the set. `among` is as in ColumnChunk::matching.
  [[nodiscard]] Bitmap matching(const ValueSet& set, const RowList* among) const {
    std::vector<std::uint16_t> chosen;
    if (among != nullptr) {
      chosen.resize(among->size());
      std::ranges::transform(*among, chosen.begin(),
                             [&](std::uint32_t entry) { return ranks[entry]; });
    }
    const std::span<const std::uint16_t> tested = among != nullptr ? chosen : ranks;
    if (set.members && set.members->size() > 1) {
      std::vector<std::uint8_t> wanted(distinct.size());
      visit_ranks(set, [&](std::uint16_t rank, std::uint16_t /*end*/) { wanted[rank] = 1; });
      return entries_where(tested,
                           [table = wanted.data()](std::uint16_t rank) { return table[rank]; });
    }
    std::uint16_t lowest = 0;
    std::uint16_t count = 0;
    visit_ranks(set, [&](std::uint16_t first, std::uint16_t end) {
      lowest = first;
      count = static_cast<std::uint16_t>(end - first);
    });
    return entries_where(tested, [=](std::uint16_t rank) {
      return static_cast<std::uint16_t>(rank - lowest) < count;
    });
  }

  /// The same entries ranked as moments, with kAbsent for other values. Nothing if none is a date.
  [[nodiscard]] std::optional<Dictionary> as_moments() const {
    const auto is_date = [](const Value& value) { return moment_of(value).has_value(); };
    if (std::ranges::none_of(distinct, is_date)) {
      return std::nullopt;
    }
    std::vector<Value> moments(distinct.size());
    std::ranges::transform(distinct, moments.begin(),
                           [](const Value& value) { return moment_of(value).value_or(Value{}); });
    std::vector<Value> entries(ranks.size());
    std::ranges::transform(ranks, entries.begin(),
                           [&](std::uint16_t rank) { return moments[rank]; });
    return Dictionary(entries);
  }

  /// On the heap, so that a move leaves the values valid.
  std::unique_ptr<std::string> text = std::make_unique<std::string>();
  std::vector<Value> distinct;  ///< Ascending.
  std::vector<std::uint16_t> ranks;
  std::vector<std::uint16_t> postings;        ///< The entries, in the order of their ranks.
  std::vector<std::uint16_t> posting_starts;  ///< Where each rank's start, and then the end.
};

struct ColumnChunk::EntryGroup {
  EntryGroup(std::span<const Value> entries, std::span<const std::uint16_t> entry_rows)
      : values(entries), moments(values.as_moments()), rows(entry_rows.begin(), entry_rows.end()) {}

  template <class Visit>
  void visit_postings(const Test& test, const Visit& visit) const {
    values.visit_postings(test.values, visit);
    if (moments && test.has_date_operand) {
      moments->visit_postings(test.date_moments, visit);
    }
  }

  [[nodiscard]] Bitmap matching(const Test& test, const RowList* among) const {
    Bitmap passing = values.matching(test.values, among);
    if (moments && test.has_date_operand) {
      Bitmap not_dates = moments->matching({}, among);
      not_dates.flip();
      passing.intersect(not_dates);
      Bitmap dates = moments->matching(test.date_moments, among);
      dates.intersect(values.matching(test.date_texts, among));
      passing.unite(dates);
    }
    return passing;
  }

  /// For a later group: the bits to set in the result of ColumnChunk::matching.
  [[nodiscard]] RowList matching_bits(const Test& test, const RowList* among) const {
    RowList entries;
    RowList bits;
    for (std::uint32_t bit = 0; among != nullptr && bit < among->size(); ++bit) {
      const auto own = std::ranges::equal_range(rows, static_cast<std::uint16_t>((*among)[bit]));
      for (auto entry = own.begin(); entry != own.end(); ++entry) {
        entries.push_back(static_cast<std::uint32_t>(entry - rows.begin()));
        bits.push_back(bit);
      }
    }
    RowList found = matching(test, among != nullptr ? &entries : nullptr).list();
    for (std::uint32_t& one : found) {
      one = among != nullptr ? bits[one] : rows[one];
    }
    return found;
  }

  Dictionary values;
  std::optional<Dictionary> moments;
  std::vector<std::uint16_t> rows;  ///< Each entry's row. Empty in the first group.
};

ColumnChunk::ColumnChunk(const Path& path, const StringLog& metadata, std::uint32_t first_row,
                         std::uint32_t rows) {
  JsonParser parser;
  std::pmr::monotonic_buffer_resource texts;
  std::vector<Value> firsts(rows);
  std::vector<Value> others;
  std::vector<std::uint16_t> other_rows;
  for (std::uint32_t row = 0; row < rows; ++row) {
    const dom::object record = parser.parse(metadata[first_row + row]);
    visit_values(record, path, [&](Value value) {
      if (const std::size_t size = value.text.size(); size > 0) {
        auto* kept = static_cast<char*>(texts.allocate(size, 1));
        value.text = {kept, value.text.copy(kept, size)};
      }
      if (firsts[row].kind == Value::Kind::kAbsent) {
        firsts[row] = value;
      } else {
        others.push_back(value);
        other_rows.push_back(static_cast<std::uint16_t>(row));
      }
    });
  }

  groups_.emplace_back(firsts, std::span<const std::uint16_t>());
  for (std::size_t first = 0; first < others.size(); first += kMostRows) {
    const std::size_t count = std::min<std::size_t>(kMostRows, others.size() - first);
    groups_.emplace_back(std::span(others).subspan(first, count),
                         std::span(other_rows).subspan(first, count));
  }
}

ColumnChunk::~ColumnChunk() = default;

std::uint32_t ColumnChunk::rows() const noexcept {
  return static_cast<std::uint32_t>(groups_.front().values.ranks.size());
}

Bitmap ColumnChunk::matching(const Test& test, const RowList* among) const {
  Bitmap passing = groups_.front().matching(test, among);
  for (const EntryGroup& group : std::span(groups_).subspan(1)) {
    passing.insert(group.matching_bits(test, among));
  }
  return passing;
}

void ColumnChunk::list_postings(const Test& test, RowList& rows) const {
  for (const EntryGroup& group : groups_) {
    group.visit_postings(test, [&](std::span<const std::uint16_t> entries) {
      for (const std::uint16_t entry : entries) {
        rows.push_back(group.rows.empty() ? entry : group.rows[entry]);
      }
    });
  }
}

std::size_t ColumnChunk::count_postings(const Test& test) const {
  std::size_t count = 0;
  for (const EntryGroup& group : groups_) {
    group.visit_postings(test,
                         [&](std::span<const std::uint16_t> entries) { count += entries.size(); });
  }
  return count;
}

std::size_t ColumnChunk::bytes() const noexcept {
  std::size_t bytes = 0;
  for (const EntryGroup& group : groups_) {
    bytes += group.values.bytes() + (group.moments ? group.moments->bytes() : 0) +
             group.rows.size() * sizeof(std::uint16_t);
  }
  return bytes;
}

}  // namespace nearfield::collection
