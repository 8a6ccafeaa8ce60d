#include "index/row_map.h"

#include <algorithm>
#include <iterator>

#include "base/portable.h"
#include "compute/ranking.h"

namespace nearfield::index {

void RowMap::append(std::uint32_t first, std::uint32_t count) {
  if (!runs_.empty() && runs_.back().global + runs_.back().count == first) {
    runs_.back().count += count;
  } else if (count > 0) {
    runs_.push_back({.local = size(), .global = first, .count = count});
  }
}

std::uint32_t RowMap::to_global(std::uint32_t local) const noexcept {
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, local, {}, &Run::local));
  return run.global + (local - run.local);
}

std::uint32_t RowMap::to_local(std::uint32_t global) const noexcept {
  const auto after = std::ranges::upper_bound(runs_, global, {}, &Run::global);
  if (after == runs_.begin()) {
    return compute::kNoRow;
  }
  const Run& run = *std::prev(after);
  return global - run.global < run.count ? run.local + (global - run.global) : compute::kNoRow;
}

std::vector<std::uint32_t> RowMap::select(std::span<const std::uint32_t> bits) const {
  std::vector<std::uint32_t> selected(ceil_div<std::size_t>(size(), 32));
  for (auto [to, from, left] : runs_) {
    while (left > 0) {
      const std::uint32_t count = std::min({left, 32 - from % 32, 32 - to % 32});
      selected[to / 32] |= (bits[from / 32] >> (from % 32) & ~0U >> (32 - count)) << (to % 32);
      from += count;
      to += count;
      left -= count;
    }
  }
  return selected;
}

}  // namespace nearfield::index
