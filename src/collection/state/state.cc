#include "collection/state/state.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

void check_count(std::size_t entries, std::size_t queries, const char* name) {
  if (entries > 1 && entries != queries) {
    refuse(name, " has ", entries, " entries, but there are ", queries, " queries");
  }
}

/// Gives each of `targets` the vector of its row.
template <class Target>
void fetch_vectors(const Corpus& corpus, const MatrixView& rows, std::vector<Target>& targets) {
  const Array<float> vectors = corpus.gather(rows, {.output = Output::kHost});
  for (std::size_t i = 0; i < targets.size(); ++i) {
    targets[i].vector.assign(vectors.row(i).begin(), vectors.row(i).end());
  }
}

}  // namespace

/// One call's search. Consecutive queries that have the same filter are a *run*, and go together.
class State::Search {
 public:
  Search(const State& state, const MatrixView& queries, const QueryOptions& options)
      : state_(state),
        queries_(queries),
        options_(options),
        cancellation_(options.timeout, options.interrupt) {
    check_count(options.where.size(), queries.rows, "where");
    check_count(options.exclude.size(), queries.rows, "exclude");
    if (!state.vectors.dim()) {
      stand_in_ = state.vectors.emptied(queries.cols);
    }
    // With several runs, an error would otherwise number a bad query by its place in its run.
    vectors().check_queries(queries, /*checks_values=*/options.where.size() > 1, options.stream,
                            cancellation_);
  }

  /// Searches for the run that starts with query `first`.
  [[nodiscard]] Neighbors run(std::size_t first, std::size_t k, Output output) {
    const Strings& where = options_.where;
    std::size_t end = where.size() > 1 ? first : queries_.rows;
    while (end < queries_.rows && where[end] == where[first]) {
      ++end;
    }
    const auto allowed = state_.allowed_by(
        where.empty() ? "{}" : std::string_view(where[where.size() > 1 ? first : 0]),
        cancellation_);
    return vectors().search(queries_.slice(first, end - first), k,
                            {.exclude = excluded(first, end),
                             .threshold = options_.threshold,
                             .ef = options_.ef,
                             .recall = options_.recall,
                             .exact = options_.exact,
                             .method = options_.method,
                             .output = output,
                             .stream = options_.stream,
                             .timeout = cancellation_.remaining(),
                             .interrupt = options_.interrupt},
                            allowed.get());
  }

 private:
  [[nodiscard]] const index::VectorStore& vectors() const {
    return stand_in_ ? *stand_in_ : state_.vectors;
  }

  /// The rows of the ids that a run excludes. Valid until the next run.
  [[nodiscard]] RowFilter excluded(std::size_t first, std::size_t end) {
    const std::span lists(options_.exclude);
    if (lists.empty()) {
      return {};
    }
    rows_.clear();
    offsets_ = {0};
    for (const Strings& ids : lists.size() > 1 ? lists.subspan(first, end - first) : lists) {
      for (const std::string& id : ids) {
        if (const std::uint32_t row = state_.records.find(id); row != kNoRow) {
          rows_.push_back(row);
        }
      }
      offsets_.push_back(std::ssize(rows_));
    }
    const bool is_per_query = offsets_.size() == end - first + 1;
    return is_per_query ? RowFilter::ragged(offsets_, rows_)
                        : RowFilter::rows(MatrixView::of(rows_));
  }

  const State& state_;
  const MatrixView& queries_;
  const QueryOptions& options_;
  Cancellation cancellation_;
  /// While the collection has no dimension: an empty store that has the queries'.
  std::optional<index::VectorStore> stand_in_;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> offsets_;
};

State State::next() const {
  State copy(vectors);
  copy.records = records;
  copy.columns_ = columns_;
  copy.update_columns_ = update_columns_;
  copy.live_ = last_live();
  return copy;
}

State State::compacted(const Progress& progress, Cancellation& cancellation) const {
  const std::vector<std::uint32_t> kept = live_rows().list();
  State fresh(vectors.emptied());
  fresh.vectors.append_copies(vectors, kept, progress, cancellation);
  fresh.vectors.link_like(vectors, kept, progress, cancellation);
  for (const std::uint32_t row : kept) {
    fresh.records.add(records.id(row), records.metadata(row));
  }
  fresh.prepare_like(*this, cancellation);
  return fresh;
}

State State::folded(Cancellation& cancellation) const {
  State fresh(vectors);
  for (std::uint32_t row = 0; row < records.rows(); ++row) {
    fresh.records.add(records.id(row), records.metadata(row));
  }
  for (const std::uint32_t row : records.tombstones()) {
    fresh.records.remove(row);
  }
  fresh.prepare_like(*this, cancellation);
  return fresh;
}

void State::prepare_like(const State& other, Cancellation& cancellation) const {
  columns_->prepare_like(*other.columns_, records.first_metadata(), cancellation);
}

bool State::continues(const State& earlier) const noexcept { return columns_ == earlier.columns_; }

std::shared_ptr<const Bitmap> State::last_live() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return live_;
}

Bitmap State::matching(const Filter& filter, Cancellation& cancellation) const {
  std::shared_ptr<const Bitmap> live = last_live();
  if (live->rows() != records.rows() || live->count() != records.size()) {
    live = std::make_shared<Bitmap>(records.live_rows(*live));
    const std::scoped_lock lock(fork_safe_mutex(this));
    live_ = live;
  }
  Bitmap rows = *live;
  if (!filter.is_empty()) {
    columns_->narrow(rows, filter.root(), records.first_metadata(), cancellation);
    if (const std::span updated = records.updated_rows(); !updated.empty()) {
      Bitmap passing(static_cast<std::uint32_t>(updated.size()), true);
      update_columns_->narrow(passing, filter.root(), records.updates(), cancellation);
      rows.scatter(updated, passing);
      rows.intersect(*live);
    }
  }
  return rows;
}

std::shared_ptr<const Bitmap> State::allowed_by(std::string_view where,
                                                Cancellation& cancellation) const {
  if (where == "{}" && records.tombstones().empty()) {
    return nullptr;
  }
  std::shared_ptr<const Bitmap> allowed = filters_.find(where);
  if (!allowed) {
    allowed = std::make_shared<Bitmap>(matching(Filter(where), cancellation));
    filters_.put(std::string(where), allowed);
  }
  return allowed->count() < records.rows() ? allowed : nullptr;
}

Neighbors State::find_rows(const MatrixView& queries, std::size_t k,
                           const QueryOptions& options) const {
  if (options.where.size() > 1 || options.with_vectors) {
    refuse("a snapshot's search takes one filter for all queries, and gives no vectors");
  }
  return Search(*this, queries, options).run(0, k, options.output);
}

std::vector<Hits> State::find_hits(const MatrixView& queries, std::size_t k,
                                   const QueryOptions& options) const {
  if (options.output == Output::kDevice) {
    refuse("hits are on the host; for results on the device, search a snapshot");
  }
  Search search(*this, queries, options);
  // Hits have no padding, so a huge k need not be paid for.
  const std::size_t width = std::min(k, std::max<std::size_t>(records.size(), 1));
  std::vector<Hits> all;
  do {
    const Neighbors found = search.run(all.size(), width, Output::kHost);
    for (std::size_t query = 0; query < found.counts.rows(); ++query) {
      const auto rows = found.rows.row(query).first(found.counts(query, 0));
      Hits& hits = all.emplace_back();
      hits.plan = found.plan;
      hits.reserve(rows.size());
      for (const std::int64_t number : rows) {
        const auto row = static_cast<std::uint32_t>(number);
        hits.push_back({.id = std::string(records.id(row)),
                        .score = found.scores(query, hits.size()),
                        .metadata = std::string(records.metadata(row))});
      }
      if (options.with_vectors) {
        fetch_vectors(vectors.corpus(), MatrixView::of(rows), hits);
      }
    }
  } while (all.size() < queries.rows);
  return all;
}

std::vector<Record> State::read(std::span<const std::uint32_t> rows, bool with_vectors) const {
  std::vector<Record> found;
  found.reserve(rows.size());
  for (const std::uint32_t row : rows) {
    found.push_back(
        {.id = std::string(records.id(row)), .metadata = std::string(records.metadata(row))});
  }
  if (with_vectors) {
    fetch_vectors(vectors.corpus(), MatrixView::of(rows), found);
  }
  return found;
}

std::size_t State::bytes(bool on_host) const {
  std::size_t bytes = on_host ? records.bytes() + columns_->bytes() + update_columns_->bytes() +
                                    vectors.saved_graph_bytes()
                              : 0;
  for (const auto& [where, allowed] : filters_.entries()) {
    bytes += allowed->bytes(on_host);
  }
  return bytes;
}

}  // namespace nearfield::collection
