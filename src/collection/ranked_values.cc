#include "collection/ranked_values.h"

#include <algorithm>
#include <functional>
#include <memory_resource>
#include <string_view>
#include <tuple>
#include <unordered_map>

namespace nearfield::collection {
namespace {

/// Both lists ascend. The shorter is looked up in the longer.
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
    return of_text + std::hash<double>()(value.nearest) + value.rest;
  }
};

}  // namespace

RankedValues::RankedValues(std::span<const Value> entries)
    : text_(std::make_unique<std::string>()), ranks_(entries.size()) {
  // Most columns have few distinct values, and only those are sorted.
  std::pmr::monotonic_buffer_resource nodes;
  std::pmr::unordered_map<Value, std::uint16_t, HashValue> rank_of(&nodes);
  std::vector<const std::uint16_t*> places;
  places.reserve(entries.size());
  for (const Value& entry : entries) {
    places.push_back(&rank_of[entry]);
  }
  distinct_.reserve(rank_of.size());
  for (const auto& [value, rank] : rank_of) {
    distinct_.push_back(value);
  }
  std::ranges::sort(distinct_);
  for (std::size_t rank = 0; rank < distinct_.size(); ++rank) {
    rank_of[distinct_[rank]] = static_cast<std::uint16_t>(rank);
    *text_ += distinct_[rank].text;
  }
  std::size_t offset = 0;
  for (Value& value : distinct_) {
    value.text = std::string_view(*text_).substr(offset, value.text.size());
    offset += value.text.size();
  }
  std::ranges::transform(places, ranks_.begin(), [](const std::uint16_t* rank) { return *rank; });
}

std::size_t RankedValues::bytes() const noexcept {
  return text_->capacity() + distinct_.size() * sizeof(Value) +
         ranks_.size() * sizeof(std::uint16_t);
}

void RankedValues::mark(const ValueSet& set, std::span<std::uint8_t> marks) const {
  const auto place_of = [&](const Value& value, bool after) {
    return after ? std::ranges::upper_bound(distinct_, value)
                 : std::ranges::lower_bound(distinct_, value);
  };
  auto first = place_of(set.lower.value, !set.lower.is_included);
  auto last = std::max(first, place_of(set.upper.value, set.upper.is_included));
  if (set.members && set.members->size() > 1) {
    std::vector<std::uint8_t> wanted(distinct_.size());
    mark_members({first, last}, *set.members, wanted.data() + (first - distinct_.begin()));
    std::ranges::transform(ranks_, marks.begin(),
                           [table = wanted.data()](std::uint16_t rank) { return table[rank]; });
    return;
  }
  if (set.members && set.members->empty()) {
    last = first;
  } else if (set.members) {
    std::tie(first, last) = std::equal_range(first, last, set.members->front());
  }
  const auto lowest = static_cast<std::uint16_t>(first - distinct_.begin());
  const auto count = static_cast<std::uint16_t>(last - first);
  std::ranges::transform(ranks_, marks.begin(), [=](std::uint16_t rank) {
    return static_cast<std::uint16_t>(rank - lowest) < count;
  });
}

}  // namespace nearfield::collection
