#include "index/within.h"

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "index/outputs.h"

namespace nearfield::index {
namespace {

constexpr std::size_t kGrowth = 16;
// Up to this k, a batch costs little more than its few unfinished queries would on their own.
constexpr std::size_t kLargestBatchedK = 1024;

class RangeSearch {
 public:
  RangeSearch(const Ranking& ranking, std::size_t row_count)
      : ranking_(ranking), row_count_(row_count) {}

  /// Collects the matches of the next `count` queries.
  void collect(std::size_t count, std::size_t k) {
    k = std::clamp<std::size_t>(row_count_, 1, k);
    const std::size_t last = status_.size() + count;
    while (status_.size() < last) {
      const std::size_t step = kMostSlots / k + 1;
      collect_step(std::min({last - status_.size(), step, ranking_.step_size(k)}), k);
    }
  }

  [[nodiscard]] Matches finish() {
    Matches matches{.offsets = deliver(offsets_),
                    .rows = deliver(rows_),
                    .scores = deliver(scores_),
                    .status = deliver(status_)};
    ranking_.call.finish();
    return matches;
  }

 private:
  static constexpr std::size_t kMostSlots = std::size_t{1} << 21;

  void collect_step(std::size_t count, std::size_t k) {
    ranking_.call.cancellation().check();
    const Neighbors found = ranking_.rank(status_.size(), count, k);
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
      refuse("the matches are past the limit of ", kMaxResults, " results a call");
    }
    const auto rows = found.rows.row(query).first(count);
    const auto scores = found.scores.row(query).first(count);
    rows_.insert(rows_.end(), rows.begin(), rows.end());
    scores_.insert(scores_.end(), scores.begin(), scores.end());
    offsets_.push_back(static_cast<std::int64_t>(rows_.size()));
    status_.push_back(found.status(query, 0));
  }

  template <class T>
  [[nodiscard]] Array<T> deliver(const std::vector<T>& values) {
    runtime::Call& call = ranking_.call;
    Array<T> array = make_array<T>(call.device(), ranking_.output, values.size(), 1);
    if (array.location().is_host()) {
      std::copy(values.begin(), values.end(), array.data());
    } else {
      const std::size_t size = values.size() * sizeof(T);
      call.queue().copy(call.output(array.data(), size, array.location()),
                        compute::Buffer::borrow(values.data(), size, true));
    }
    return array;
  }

  const Ranking& ranking_;
  std::size_t row_count_;
  std::vector<std::int64_t> offsets_{0};
  std::vector<std::int64_t> rows_;
  std::vector<float> scores_;
  std::vector<std::int32_t> status_;
};

}  // namespace

Matches collect_matches(const Ranking& ranking, std::size_t queries, std::size_t row_count,
                        const Progress& progress) {
  RangeSearch range(ranking, row_count);
  const std::size_t step = ranking.step_size(kFirstK);
  for (std::size_t done = 0; done < queries;) {
    const std::size_t count = std::min(step, queries - done);
    range.collect(count, kFirstK);
    done += count;
    if (progress) {
      progress("search", done, queries);
    }
  }
  return range.finish();
}

}  // namespace nearfield::index
