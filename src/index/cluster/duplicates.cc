// The connected components of the graph that joins two rows if their score meets a threshold.
//
// Each row is searched for once, with a short list of results, and is *hidden* from later searches,
// since all its edges are then known. A row whose list comes back full is in a large group, which
// may have far too many edges to visit. That group is flooded instead: its rows are hidden as soon
// as they are found, so that searches find only the edges that lead to new rows.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "index/arrays/results.h"
#include "index/search/search.h"
#include "nearfield/clustering.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

class Components {
 public:
  Components(const CorpusImpl& corpus, float threshold, const Progress& progress,
             Cancellation& cancellation)
      : corpus_(corpus),
        progress_(progress),
        cancellation_(cancellation),
        parents_(corpus.rows),
        is_hidden_(corpus.rows),
        visible_(corpus.rows),
        options_{.exclude = RowFilter::mask(MatrixView::of(is_hidden_)),
                 .threshold = threshold,
                 .exact = true} {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// Returns the lowest row of each row's component.
  [[nodiscard]] Array<std::int64_t> run() {
    std::size_t next = 0;
    for (std::size_t size = kFirstBatch; visible_ > 0; size = grown(size)) {
      Rows batch;
      for (; next < parents_.size() && batch.size() < size; ++next) {
        if (is_hidden_[next] == 0) {
          batch.push_back(static_cast<std::uint32_t>(next));
        }
      }
      search_batch(batch);
    }
    report(parents_.size());
    Array labels = make_array<std::int64_t>(runtime::cpu_device(), Location{}, parents_.size(), 1);
    for (std::uint32_t row = 0; row < parents_.size(); ++row) {
      labels.data()[row] = root_of(row);
    }
    return labels;
  }

 private:
  using Rows = std::vector<std::uint32_t>;

  static constexpr std::size_t kShortList = 128;
  static constexpr std::size_t kLongList = std::size_t{1} << 16;
  /// Batches start small, because a scan is slow for queries that match most of the rows.
  static constexpr std::size_t kFirstBatch = 16;
  static constexpr std::size_t kLargestBatch = 4096;

  [[nodiscard]] static std::size_t grown(std::size_t batch) {
    return std::min(4 * batch, kLargestBatch);
  }

  /// Leaves all the rows of the batch hidden.
  void search_batch(const Rows& batch) {
    report(parents_.size() - visible_);
    const Neighbors found = join_neighbors(batch, kShortList);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!is_full(found, i)) {
        hide(batch[i]);
      }
    }
    for (const std::uint32_t row : batch) {
      if (is_hidden_[row] == 0) {
        flood(row);
      }
    }
  }

  /// Searches outwards from a row for as long as there are many rows to search for.
  void flood(std::uint32_t start) {
    Rows frontier;  // Rows that are hidden, but have not been searched for.
    hide(start);
    exhaust(start, frontier);
    for (std::size_t size = kShortList; frontier.size() >= kShortList && visible_ > 0;
         size = grown(size)) {
      report(parents_.size() - visible_ - frontier.size());
      const std::size_t kept = frontier.size() - std::min(size, frontier.size());
      const Rows batch = without_copies(std::span(frontier).subspan(kept));
      frontier.resize(kept);
      const Neighbors found = join_neighbors(batch, kShortList);
      hide_results(found, frontier);
      Rows unfinished;
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (is_full(found, i)) {
          unfinished.push_back(batch[i]);
        }
      }
      // These often match the same rows, so exhausting one finishes most of the others too.
      if (!unfinished.empty()) {
        exhaust(unfinished.front(), frontier);
        frontier.insert(frontier.end(), unfinished.begin() + 1, unfinished.end());
      }
    }
    // The last few go back into the large batches, where a row costs far less.
    if (visible_ > 0) {
      for (const std::uint32_t row : frontier) {
        is_hidden_[row] = 0;
      }
      visible_ += frontier.size();
    }
  }

  /// Leaves out the rows that repeat an earlier one bit for bit, and so have its neighbours.
  [[nodiscard]] Rows without_copies(std::span<const std::uint32_t> rows) const {
    const Array<float> vectors = gather(corpus_, MatrixView::of(rows), {}, cancellation_);
    std::unordered_set<std::string_view> seen;
    Rows distinct;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::span<const float> vector = vectors.row(i);
      if (seen.emplace(reinterpret_cast<const char*>(vector.data()), vector.size_bytes()).second) {
        distinct.push_back(rows[i]);
      }
    }
    return distinct;
  }

  /// Moves all the visible neighbours of a row to the frontier.
  void exhaust(std::uint32_t row, Rows& frontier) {
    for (bool has_more = true; has_more && visible_ > 0;) {
      const Neighbors found = join_neighbors({&row, 1}, std::min(kLongList, visible_));
      hide_results(found, frontier);
      has_more = is_full(found, 0);
    }
  }

  /// Finds up to k visible neighbours of each row, and joins their components to the row's.
  Neighbors join_neighbors(std::span<const std::uint32_t> rows, std::size_t k) {
    const MatrixView numbers = MatrixView::of(rows);
    // All searches run on one device, since another's scores would differ in their last bits.
    const Query query{.options = options_, .input = &numbers, .own_rows = true, .may_route = false};
    Neighbors found = search(corpus_, query, k, cancellation_);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (const std::int64_t neighbor : results_of(found, i)) {
        const std::uint32_t one = root_of(rows[i]);
        const std::uint32_t other = root_of(static_cast<std::uint32_t>(neighbor));
        parents_[std::max(one, other)] = std::min(one, other);
      }
    }
    return found;
  }

  [[nodiscard]] static std::span<const std::int64_t> results_of(const Neighbors& found,
                                                                std::size_t query) {
    return found.rows.row(query).first(found.counts(query, 0));
  }
  [[nodiscard]] static bool is_full(const Neighbors& found, std::size_t query) {
    return results_of(found, query).size() == found.rows.cols();
  }

  void hide(std::uint32_t row) {
    is_hidden_[row] = 1;
    --visible_;
  }

  void hide_results(const Neighbors& found, Rows& frontier) {
    for (std::size_t query = 0; query < found.rows.rows(); ++query) {
      for (const std::int64_t row : results_of(found, query)) {
        if (is_hidden_[row] == 0) {
          hide(frontier.emplace_back(static_cast<std::uint32_t>(row)));
        }
      }
    }
  }

  /// Union-find with path halving. A component's root is its lowest row.
  std::uint32_t root_of(std::uint32_t row) {
    while (parents_[row] != row) {
      row = parents_[row] = parents_[parents_[row]];
    }
    return row;
  }

  void report(std::size_t done) const {
    if (progress_) {
      progress_("duplicates", done, parents_.size());
    }
  }

  const CorpusImpl& corpus_;
  const Progress& progress_;
  Cancellation& cancellation_;
  Rows parents_;
  std::vector<std::uint8_t> is_hidden_;
  std::size_t visible_;
  SearchOptions options_;
};

}  // namespace
}  // namespace nearfield::index

namespace nearfield {

Array<std::int64_t> duplicates(const Corpus& corpus, float threshold,
                               const DuplicatesOptions& options) {
  const runtime::Operation operation(runtime::Operation::kWithin, corpus.size());
  Cancellation cancellation(options.timeout, options.interrupt);
  const index::CorpusImpl& rows = detail::Access::impl(corpus).most_exact();
  return index::Components(rows, threshold, options.progress, cancellation).run();
}

}  // namespace nearfield
