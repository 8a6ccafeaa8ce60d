#include "collection/filter/ordinals.h"

#include <algorithm>
#include <utility>

namespace nearfield::collection {
namespace {

/// A value, and where its ordinal is to be written.
struct Unnumbered {
  const Value* value = nullptr;
  std::uint32_t* ordinal = nullptr;

  friend bool operator<(const Unnumbered& a, const Unnumbered& b) { return *a.value < *b.value; }
};

/// Sorts ascending runs, of which the i-th is from bounds[i] up to bounds[i + 1].
void merge_runs(std::span<Unnumbered> items, std::span<const std::size_t> bounds,
                Cancellation& cancellation) {
  if (bounds.size() > 2) {
    const std::size_t middle = bounds.size() / 2;
    merge_runs(items, bounds.first(middle + 1), cancellation);
    merge_runs(items, bounds.subspan(middle), cancellation);
    cancellation.check();
    std::inplace_merge(items.data() + bounds.front(), items.data() + bounds[middle],
                       items.data() + bounds.back());
  }
}

/// Numbers the values of two ascending lists, and returns the distinct ones. None repeats within
/// `known`, which may be far the longer.
std::vector<const Value*> number_values(std::span<const Unnumbered> known,
                                        std::span<const Unnumbered> fresh) {
  std::vector<const Value*> values;
  values.reserve(known.size());
  const auto add = [&](const Unnumbered& item) {
    *item.ordinal = static_cast<std::uint32_t>(values.size());
    values.push_back(item.value);
  };
  auto next = known.begin();
  for (const Unnumbered& item : fresh) {
    const auto end = std::upper_bound(next, known.end(), item);
    std::for_each(std::exchange(next, end), end, add);
    if (values.empty() || *values.back() != *item.value) {
      add(item);
    } else {
      *item.ordinal = static_cast<std::uint32_t>(values.size() - 1);
    }
  }
  std::for_each(next, known.end(), add);
  return values;
}

}  // namespace

Ordinals::Ordinals(Chunks chunks, const Ordinals* earlier, Cancellation& cancellation)
    : chunks_(std::move(chunks)) {
  const auto is_known = [&](const EntryGroup* group) {
    return earlier != nullptr && earlier->ordinals_.contains(group);
  };
  // Both are indexed by the earlier ordinals.
  std::vector<std::uint32_t> renumbered(earlier != nullptr ? earlier->values_.size() : 0);
  std::vector<Unnumbered> known(renumbered.size());
  std::vector<Unnumbered> fresh;
  std::vector<std::size_t> bounds{0};
  for (const auto& chunk : chunks_) {
    for (const EntryGroup& group : chunk->groups()) {
      const std::vector<Value>& distinct = group.ordered().distinct;
      std::vector<std::uint32_t>& ordinals = ordinals_[&group];
      if (is_known(&group)) {
        ordinals = earlier->ordinals_.at(&group);
        for (std::size_t rank = 0; rank < distinct.size(); ++rank) {
          known[ordinals[rank]] = {&distinct[rank], &renumbered[ordinals[rank]]};
        }
      } else {
        ordinals.resize(distinct.size());
        for (std::size_t rank = 0; rank < distinct.size(); ++rank) {
          fresh.push_back({&distinct[rank], &ordinals[rank]});
        }
        bounds.push_back(fresh.size());
      }
    }
  }
  std::erase_if(known, [](const Unnumbered& item) { return item.value == nullptr; });
  merge_runs(fresh, bounds, cancellation);
  values_ = number_values(known, fresh);

  totals_.resize(values_.size());
  for (auto& [group, ordinals] : ordinals_) {
    if (is_known(group)) {
      std::ranges::transform(ordinals, ordinals.begin(),
                             [&](std::uint32_t old) { return renumbered[old]; });
    }
    const std::vector<std::uint16_t>& starts = group->ordered().posting_starts;
    for (std::size_t rank = 0; !group->has_repeats && rank < ordinals.size(); ++rank) {
      totals_[ordinals[rank]] += starts[rank + 1] - starts[rank];
    }
  }
}

std::size_t Ordinals::bytes() const noexcept {
  std::size_t numbers = totals_.size();
  for (const auto& [group, ordinals] : ordinals_) {
    numbers += ordinals.size();
  }
  return numbers * sizeof(std::uint32_t) + values_.capacity() * sizeof(const void*);
}

}  // namespace nearfield::collection
