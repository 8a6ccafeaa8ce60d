#include "collection/reading.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "base/errors.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/dispatch.h"
#include "index/queries.h"
#include "index/stored.h"
#include "runtime/transfer.h"

namespace nearfield::collection {
namespace {

void check_count(std::size_t entries, std::size_t queries, const char* name) {
  if (entries > 1 && entries != queries) {
    refuse(name, " has ", entries, " entries, but there are ", queries, " queries");
  }
}

/// The searches of one call: one for each run of queries that have the same filter.
class Searches {
 public:
  Searches(const State& state, const MatrixView& queries, const QueryOptions& options)
      : state_(state),
        queries_(queries),
        options_(options),
        cancellation_(options.timeout, options.interrupt) {
    check_count(options.where.size(), queries.rows, "where");
    check_count(options.exclude.size(), queries.rows, "exclude");
    if (!state.contents().has_dim) {
      stand_in_ = index::empty_like(state.corpus(), queries.cols);
    }
    index::check_vectors(queries, corpus().format().dim, "query", 0, "collection");
    if (options.where.size() > 1) {
      // A run would name a bad query by its place in the run.
      if (queries.location.is_host() ||
          queries.location != corpus().siting().front(queries.location).location()) {
        runtime::Call call(runtime::cpu_device(), options.stream, cancellation_);
        index::check_queries(call, corpus().format(), queries);
      }
    }
  }

  [[nodiscard]] std::size_t end_of_run(std::size_t first) const {
    const Strings& where = options_.where;
    std::size_t end = where.size() > 1 ? first : queries_.rows;
    while (end < queries_.rows && where[end] == where[first]) {
      ++end;
    }
    return end;
  }

  [[nodiscard]] Neighbors run(std::size_t first, std::size_t end, std::size_t k, Output output) {
    const Strings& where = options_.where;
    const auto subset =
        state_.subset(where.empty() ? "{}" : std::string_view(where[where.size() > 1 ? first : 0]),
                      cancellation_);
    const SearchOptions options{.exclude = excluded(first, end),
                                .threshold = options_.threshold,
                                .ef = options_.ef,
                                .exact = options_.exact,
                                .method = options_.method,
                                .output = output,
                                .stream = options_.stream,
                                .timeout = cancellation_.remaining(),
                                .interrupt = options_.interrupt};
    const MatrixView part = queries_.slice(first, end - first);
    return index::search(corpus(), {.options = options, .queries = &part, .subset = subset.get()},
                         k);
  }

 private:
  [[nodiscard]] const detail::CorpusState& corpus() const {
    return detail::Access::state(stand_in_ ? *stand_in_ : state_.corpus());
  }

  /// It lasts until the next call.
  [[nodiscard]] RowFilter excluded(std::size_t first, std::size_t end) {
    const std::span lists(options_.exclude);
    if (lists.empty()) {
      return {};
    }
    rows_.clear();
    offsets_ = {0};
    for (const Strings& ids : lists.size() > 1 ? lists.subspan(first, end - first) : lists) {
      for (const std::string& id : ids) {
        if (const std::uint32_t row = state_.ledger().find(id); row != kNoRow) {
          rows_.push_back(row);
        }
      }
      offsets_.push_back(std::ssize(rows_));
    }
    const bool is_own = offsets_.size() == end - first + 1;
    return is_own ? RowFilter::ragged(offsets_, rows_) : RowFilter::rows(MatrixView::of(rows_));
  }

  const State& state_;
  const MatrixView& queries_;
  const QueryOptions& options_;
  Cancellation cancellation_;
  std::optional<Corpus> stand_in_;  ///< Until the collection has a dimension, any will do.
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> offsets_;
};

/// Gives each of `targets` the vector of its row.
template <class Target>
void fetch_vectors(const State& state, const MatrixView& rows, std::vector<Target>& targets) {
  const Array<float> vectors = state.corpus().gather(rows, {.output = Output::kHost});
  for (std::size_t i = 0; i < targets.size(); ++i) {
    targets[i].vector.assign(vectors.row(i).begin(), vectors.row(i).end());
  }
}

Hits hits_of(const State& state, const Neighbors& found, std::size_t query, bool with_vectors) {
  const auto rows = found.rows.row(query).first(found.counts(query, 0));
  Hits hits;
  hits.plan = found.plan;
  hits.reserve(rows.size());
  for (const std::int64_t number : rows) {
    const auto row = static_cast<std::uint32_t>(number);
    hits.push_back({.id = std::string(state.ledger().id(row)),
                    .score = found.scores(query, hits.size()),
                    .metadata = std::string(state.ledger().metadata()[row])});
  }
  if (with_vectors) {
    fetch_vectors(state, MatrixView::of(rows), hits);
  }
  return hits;
}

}  // namespace

std::vector<Record> read_records(const State& state, std::span<const std::uint32_t> rows,
                                 bool with_vectors) {
  std::vector<Record> records;
  records.reserve(rows.size());
  for (const std::uint32_t row : rows) {
    records.push_back({.id = std::string(state.ledger().id(row)),
                       .metadata = std::string(state.ledger().metadata()[row])});
  }
  if (with_vectors) {
    fetch_vectors(state, MatrixView::of(rows), records);
  }
  return records;
}

std::vector<Hits> find_hits(const State& state, const MatrixView& queries, std::size_t k,
                            const QueryOptions& options) {
  if (options.output == Output::kDevice) {
    refuse("hits are on the host; for results on the device, search a snapshot");
  }
  Searches searches(state, queries, options);
  // Hits have no padding, so a huge k need not be paid for.
  const std::size_t width = std::min(k, std::max<std::size_t>(state.ledger().live_rows(), 1));
  std::vector<Hits> all;
  do {
    const std::size_t first = all.size();
    const Neighbors found = searches.run(first, searches.end_of_run(first), width, Output::kHost);
    for (std::size_t query = 0; query < found.counts.rows(); ++query) {
      all.push_back(hits_of(state, found, query, options.with_vectors));
    }
  } while (all.size() < queries.rows);
  return all;
}

}  // namespace nearfield::collection

namespace nearfield {

std::size_t Snapshot::size() const noexcept { return state_->ledger().live_rows(); }

Neighbors Snapshot::search(const MatrixView& queries, std::size_t k,
                           const QueryOptions& options) const {
  if (options.where.size() > 1 || options.with_vectors) {
    refuse("a snapshot's search takes one filter for all queries, and gives no vectors");
  }
  return collection::Searches(*state_, queries, options).run(0, queries.rows, k, options.output);
}

std::vector<std::optional<std::string>> Snapshot::ids(const MatrixView& rows) const {
  const collection::Ledger& ledger = state_->ledger();
  index::check_view(rows, "rows");
  Cancellation never;
  const MatrixView on_host = runtime::download(rows, Stream{}, never);
  index::check_row_numbers(on_host, ledger.rows(), "rows");
  const Elements numbers = elements_of(on_host);
  std::vector<std::optional<std::string>> ids(numbers.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto row = static_cast<std::uint32_t>(numbers.integer(i));
    if (row != collection::kNoRow && ledger.is_live(row)) {
      ids[i] = ledger.id(row);
    }
  }
  return ids;
}

std::optional<Record> RecordCursor::next() {
  constexpr std::size_t kAtOnce = 256;
  if (waiting_.empty()) {
    const auto rows =
        std::span(rows_).subspan(fetched_, std::min(kAtOnce, rows_.size() - fetched_));
    if (rows.empty()) {
      return std::nullopt;
    }
    waiting_ = collection::read_records(*state_, rows, with_vectors_);
    std::ranges::reverse(waiting_);
    fetched_ += rows.size();
  }
  Record record = std::move(waiting_.back());
  waiting_.pop_back();
  return record;
}

}  // namespace nearfield
