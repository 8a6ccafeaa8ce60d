#include "index/search/within.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/errors.h"

namespace nearfield::index {
namespace {

constexpr std::size_t kGrowth = 16;
/// Up to this k, repeating a run of queries costs little more than repeating only its full ones.
constexpr std::size_t kLargestBatchedK = 1024;

class RangeSearch {
 public:
  RangeSearch(HostRanker& ranker, std::size_t row_count, Cancellation& cancellation)
      : ranker_(ranker), row_count_(row_count), cancellation_(cancellation) {}

  /// Collects the matches of the next `count` queries.
  void collect(std::size_t count, std::size_t k) {
    k = std::clamp<std::size_t>(row_count_, 1, k);
    const std::size_t last = status_.size() + count;
    while (status_.size() < last) {
      const std::size_t step = kMostSlots / k + 1;
      collect_step(std::min({last - status_.size(), step, ranker_.host_step_size(k)}), k);
    }
  }

  /// `call` is a delivering_call to `location`.
  [[nodiscard]] Matches finish(runtime::Call& call, Location location) const {
    return {.offsets = deliver(call, location, std::span(offsets_)),
            .rows = deliver(call, location, std::span(rows_)),
            .scores = deliver(call, location, std::span(scores_)),
            .status = deliver(call, location, std::span(status_)),
            .plan = ranker_.plan()};
  }

 private:
  static constexpr std::size_t kMostSlots = std::size_t{1} << 21;

  void collect_step(std::size_t count, std::size_t k) {
    cancellation_.check();
    const Neighbors found = ranker_.rank_for_host(status_.size(), count, k);
    const auto is_full = [&](std::size_t query) {
      return k < row_count_ && found.counts(query, 0) == static_cast<std::int64_t>(k);
    };
    for (std::size_t query = 0; query < count;) {
      if (!is_full(query)) {
        keep(found, query++);
        continue;
      }
      std::size_t end = query + 1;
      for (std::size_t next = end; next < count; ++next) {
        if (is_full(next) && (next == end || k * kGrowth <= kLargestBatchedK)) {
          end = next + 1;
        }
      }
      collect(end - query, k * kGrowth);
      query = end;
    }
  }

  void keep(const Neighbors& found, std::size_t query) {
    const auto count = static_cast<std::size_t>(found.counts(query, 0));
    if (rows_.size() + count > kMaxResults) {
      refuse("the matches are past the limit of ", kMaxResults, " results in one call");
    }
    const auto rows = found.rows.row(query).first(count);
    const auto scores = found.scores.row(query).first(count);
    rows_.insert(rows_.end(), rows.begin(), rows.end());
    scores_.insert(scores_.end(), scores.begin(), scores.end());
    offsets_.push_back(static_cast<std::int64_t>(rows_.size()));
    status_.push_back(found.status(query, 0));
  }

  HostRanker& ranker_;
  std::size_t row_count_;
  Cancellation& cancellation_;
  std::vector<std::int64_t> offsets_{0};
  std::vector<std::int64_t> rows_;
  std::vector<float> scores_;
  std::vector<std::int32_t> status_;
};

}  // namespace

Matches collect_matches(const CorpusImpl& corpus, const Query& query, HostRanker& ranker,
                        Cancellation& cancellation) {
  RangeSearch range(ranker, corpus.rows, cancellation);
  const std::size_t total = query.count(corpus.rows);
  const std::size_t step = ranker.host_step_size(kFirstK);
  for (std::size_t first = 0; first < total; first += step) {
    const std::size_t count = std::min(step, total - first);
    range.collect(count, kFirstK);
    if (query.options.progress) {
      query.options.progress("search", first + count, total);
    }
  }
  const Location location = query.destination().on(corpus.devices);
  runtime::Call call = delivering_call(corpus.devices, location, query.stream(), cancellation);
  return range.finish(call, location);
}

}  // namespace nearfield::index
