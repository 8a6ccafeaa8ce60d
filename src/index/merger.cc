#include "index/merger.h"

#include <algorithm>
#include <functional>

namespace nearfield::index {

using compute::Key;

void Merger::add(const Neighbors& found, const RowMap& rows) {
  for (std::size_t query = 0; query < found.counts.rows(); ++query) {
    add(query, found, query, rows);
  }
}

void Merger::add(std::size_t query, const Neighbors& found, std::size_t source,
                 const RowMap& rows) {
  const std::span best = std::span(best_).subspan(query * k_, k_);
  const std::span scores = found.scores.row(source);
  const std::span numbers = found.rows.row(source).first(found.counts(source, 0));
  const auto key_at = [&](std::size_t rank) {
    return compute::make_key(compute::flip_if(lower_is_better_, scores[rank]),
                             rows.to_global(static_cast<std::uint32_t>(numbers[rank])));
  };
  // Each newcomer that is kept takes the place of the worst key so far.
  std::size_t kept = 0;
  for (; kept < std::min(k_, numbers.size()); ++kept) {
    const Key key = key_at(kept);
    if (key < std::max(best[k_ - 1 - kept], floor_)) {
      break;
    }
    best[k_ - 1 - kept] = key;
  }
  const auto newcomers = best.end() - static_cast<std::ptrdiff_t>(kept);
  std::reverse(newcomers, best.end());
  std::ranges::inplace_merge(best, newcomers, std::greater());
}

void Merger::write(const compute::Results& results, std::span<const std::int32_t> status) const {
  const compute::ResultSlots slots = results.slots(lower_is_better_);
  for (std::size_t query = 0; query < status.size(); ++query) {
    std::size_t count = 0;
    for (std::size_t rank = 0; rank < results.width; ++rank) {
      const Key key =
          rank < k_ && status[query] == kOk ? best_[query * k_ + rank] : compute::kNoKey;
      slots.write(query, rank, key);
      count += key != compute::kNoKey ? 1 : 0;
    }
    slots.write_summary(query, count, status[query]);
  }
}

}  // namespace nearfield::index
