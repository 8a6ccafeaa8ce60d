#include "index/search/merger.h"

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
  // Each new key that is kept overwrites the worst one so far, and the two sorted runs are merged.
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

std::size_t merge_step_size(const compute::RowFormat& format, std::size_t k, std::size_t bytes) {
  constexpr std::size_t kMostQueries = 16'384;
  const std::size_t each = encoded_bytes(format) + k * (sizeof(std::int64_t) + sizeof(float));
  return std::clamp<std::size_t>(bytes / each, 1, kMostQueries);
}

Neighbors merge_in_steps(
    const CorpusImpl& corpus, const Query& query, std::size_t k, std::size_t step,
    Cancellation& cancellation,
    const std::function<void(std::size_t, std::size_t, const compute::Results&)>& rank) {
  const std::size_t total = query.count(corpus.rows);
  const Location location = query.destination().on(corpus.devices);
  runtime::Call call = delivering_call(corpus.devices, location, query.stream(), cancellation);
  NeighborsOutput output(call, location, total, k, query.options.out);
  for (std::size_t first = 0; first < total; first += step) {
    cancellation.check();
    const std::size_t count = std::min(step, total - first);
    output.write(first, count,
                 [&](const compute::Results& results) { rank(first, count, results); });
    if (query.options.progress) {
      query.options.progress("search", first + count, total);
    }
  }
  return output.close({});
}

}  // namespace nearfield::index
