#include "index/merger.h"

#include <algorithm>
#include <functional>

namespace nearfield::index {

using compute::Key;

void Merger::add(const Neighbors& found, const RowMap& rows) {
  const std::size_t width = found.rows.cols();
  const std::span counts = found.counts.span();
  std::vector<Key> newcomers;
  std::vector<Key> merged;
  for (std::size_t query = 0; query < counts.size(); ++query) {
    const std::span best = std::span(best_).subspan(query * k_, k_);
    newcomers.clear();
    for (std::size_t slot = query * width; std::ssize(newcomers) < counts[query]; ++slot) {
      const Key key =
          compute::make_key(compute::flip_if(lower_is_better_, found.scores.data()[slot]),
                            rows.to_global(static_cast<std::uint32_t>(found.rows.data()[slot])));
      if (key < best.back()) {
        break;
      }
      newcomers.push_back(key);
    }
    merged.resize(k_ + newcomers.size());
    std::ranges::merge(best, newcomers, merged.begin(), std::greater());
    std::copy_n(merged.begin(), k_, best.begin());
  }
}

std::vector<std::int64_t> Merger::rows() const {
  std::vector<std::int64_t> numbers(best_.size());
  std::ranges::transform(best_, numbers.begin(), [](Key key) {
    return key != compute::kNoKey ? std::int64_t{compute::row_of(key)} : -1;
  });
  return numbers;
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
