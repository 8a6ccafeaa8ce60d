#include "backends/cpu/shortlists.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

namespace nearfield::cpu {
namespace {

using compute::Key;

constexpr std::size_t kPassBytes = std::size_t{16} << 20;
constexpr std::size_t kMostPassQueries = 8192;

/// The most keys that one task sorts, and what sorting a key and writing a slot cost.
constexpr std::size_t kSortPiece = std::size_t{1} << 14;
constexpr std::size_t kSortCost = 512;
constexpr std::size_t kSlotCost = 32;

constexpr std::size_t capacity_for(std::size_t k) { return k + k / 2 + 1; }

/// Does what std::nth_element does, best first. That function's comparisons are unpredictable
/// branches, so this one partitions without branches for as long as the pivots are good.
void place_nth(std::span<Key> keys, std::size_t nth) {
  for (auto rounds = 2 * std::bit_width(keys.size()); rounds > 0 && keys.size() > 3; --rounds) {
    const auto [low, high] = std::minmax(keys[keys.size() / 4], keys[keys.size() * 3 / 4]);
    const Key pivot = std::clamp(keys[keys.size() / 2], low, high);
    std::size_t better = 0;
    for (Key& key : keys) {
      const bool is_better = key >= pivot;
      std::swap(key, keys[better]);
      better += static_cast<std::size_t>(is_better);
    }
    keys = nth < better ? keys.first(better) : keys.subspan(better);
    nth -= nth < better ? 0 : better;
  }
  std::ranges::nth_element(keys, keys.begin() + nth, std::greater{});
}

/// Sorts on all threads, best first: halves at the median, level by level, then sorts the pieces.
void sort_long(std::span<Key> keys, Cancellation& cancellation) {
  std::size_t step = kSortPiece;
  while (step < keys.size()) {
    step *= 2;
  }
  for (; step >= kSortPiece; step /= 2) {
    const Tasks tasks(Split{}, Split{.count = keys.size(), .step = step});
    tasks.run(cancellation, [&](Range /*queries*/, Range range, std::size_t /*worker*/) {
      const std::span<Key> piece = keys.subspan(range.first, range.size());
      if (step == kSortPiece) {
        std::ranges::sort(piece, std::greater{});
      } else if (piece.size() > step / 2) {
        place_nth(piece, step / 2);
      }
    });
  }
}

}  // namespace

Split Shortlists::passes(std::size_t queries, std::size_t k) {
  const std::size_t fitting = kPassBytes / (capacity_for(k) * sizeof(Key));
  return Split::evenly(queries, std::min(fitting, kMostPassQueries));
}

Shortlists::Shortlists(std::size_t queries, std::size_t k, Key floor, compute::Context context)
    : k_(k),
      cancellation_(context.cancellation),
      list_memory_(context.workspace.take<List>(queries)),
      key_memory_(context.workspace.take<Key>(queries * capacity_for(k))),
      lists_(list_memory_.address<List>(), queries) {
  Key* keys = key_memory_.address<Key>();
  for (List& list : lists_) {
    std::construct_at(&list);
    list.bar.store(floor, std::memory_order_relaxed);
    list.keys = keys;
    keys += capacity_for(k);
  }
}

void Shortlists::offer(std::size_t query, std::span<const Key> keys) noexcept {
  if (keys.empty()) {
    return;
  }
  List& list = lists_[query];
  const std::scoped_lock lock(list.lock);
  for (const Key key : keys) {
    list.keys[list.size] = key;
    list.size += key > list.bar.load(std::memory_order_relaxed) ? 1 : 0;
    if (list.size == capacity_for(k_)) {
      cut_back(list);
    }
  }
}

void Shortlists::cut_back(List& list) const noexcept {
  if (list.size > k_) {
    place_nth({list.keys, list.size}, k_ - 1);
    list.size = k_;
    list.bar.store(list.keys[k_ - 1], std::memory_order_relaxed);
  }
}

void Shortlists::sort() {
  const Tasks tasks({.queries = lists_.size(), .pair_cost = k_ * kSortCost});
  tasks.run(cancellation_, [&](Range queries, Range /*items*/, std::size_t /*worker*/) {
    for (List& list : lists_.subspan(queries.first, queries.size())) {
      cut_back(list);
      if (list.size <= kSortPiece) {
        std::sort(list.keys, list.keys + list.size, std::greater{});
      }
    }
  });
  for (const List& list : lists_) {
    if (list.size > kSortPiece) {
      sort_long({list.keys, list.size}, cancellation_);
    }
  }
}

void Shortlists::write(const compute::ResultSlots& slots, std::span<const std::uint32_t> queries) {
  sort();
  const Tasks tasks({.queries = lists_.size(), .items = slots.width, .pair_cost = kSlotCost});
  tasks.run(cancellation_, [&](Range lists, Range ranks, std::size_t /*worker*/) {
    for (std::size_t index = lists.first; index < lists.last; ++index) {
      const List& list = lists_[index];
      const std::size_t query = queries.empty() ? index : queries[index];
      for (std::size_t rank = ranks.first; rank < ranks.last; ++rank) {
        slots.write(query, rank, rank < list.size ? list.keys[rank] : compute::kNoKey);
      }
      if (ranks.first == 0) {
        slots.counts[query] = static_cast<std::int64_t>(list.size);
      }
    }
  });
}

}  // namespace nearfield::cpu
