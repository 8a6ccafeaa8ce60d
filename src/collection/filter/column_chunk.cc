#include "collection/filter/column_chunk.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <optional>
#include <span>
#include <tuple>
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

/// Marks the `values` that are among `members`. Both ascend; the shorter is looked up in the
/// longer.
void mark_members(std::span<const Value> values, std::span<const Value> members,
                  std::uint8_t* marks) {
  if (values.size() <= members.size()) {
    std::ranges::transform(values, marks, [&](const Value& value) {
      return std::ranges::binary_search(members, value);
    });
    return;
  }
  for (const Value& member : members) {
    const auto place = std::ranges::lower_bound(values, member);
    if (place != values.end() && *place == member) {
      marks[place - values.begin()] = 1;
    }
  }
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
  }

  [[nodiscard]] std::size_t bytes() const noexcept {
    return text->capacity() + distinct.size() * sizeof(Value) + ranks.size() * sizeof(ranks[0]);
  }

  /// The entries whose value is in the set.
  [[nodiscard]] Bitmap matching(const ValueSet& set) const {
    const auto place_of = [&](const Value& value, bool after) {
      return after ? std::ranges::upper_bound(distinct, value)
                   : std::ranges::lower_bound(distinct, value);
    };
    auto first = place_of(set.lower.value, !set.lower.is_included);
    auto last = std::max(first, place_of(set.upper.value, set.upper.is_included));
    if (set.members && set.members->size() > 1) {
      std::vector<std::uint8_t> wanted(distinct.size());
      mark_members({first, last}, *set.members, wanted.data() + (first - distinct.begin()));
      return entries_where(ranks,
                           [table = wanted.data()](std::uint16_t rank) { return table[rank]; });
    }
    if (set.members && set.members->empty()) {
      last = first;
    } else if (set.members) {
      std::tie(first, last) = std::equal_range(first, last, set.members->front());
    }
    const auto lowest = static_cast<std::uint16_t>(first - distinct.begin());
    const auto count = static_cast<std::uint16_t>(last - first);
    return entries_where(ranks, [=](std::uint16_t rank) {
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
};

struct ColumnChunk::EntryGroup {
  EntryGroup(std::span<const Value> entries, std::span<const std::uint16_t> entry_rows)
      : values(entries), moments(values.as_moments()), rows(entry_rows.begin(), entry_rows.end()) {}

  [[nodiscard]] Bitmap matching(const Test& test) const {
    Bitmap passing = values.matching(test.values);
    if (moments && test.has_date_operand) {
      Bitmap not_dates = moments->matching({});
      not_dates.flip();
      passing.intersect(not_dates);
      Bitmap dates = moments->matching(test.date_moments);
      dates.intersect(values.matching(test.date_texts));
      passing.unite(dates);
    }
    return passing;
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

Bitmap ColumnChunk::matching(const Test& test) const {
  Bitmap passing = groups_.front().matching(test);
  for (const EntryGroup& group : std::span(groups_).subspan(1)) {
    std::vector<std::uint32_t> found = group.matching(test).list();
    std::ranges::transform(found, found.begin(),
                           [&](std::uint32_t entry) { return group.rows[entry]; });
    passing.insert(found);
  }
  return passing;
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
