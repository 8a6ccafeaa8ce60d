#include "collection/fields/multi_field.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "base/process.h"
#include "collection/fields/arrays.h"
#include "collection/fields/values.h"

namespace nearfield::collection {
namespace {

/// The rows of `scope` for one query, out of so many.
Bitmap rows_in_scope(const Scope& scope, std::size_t query, std::uint32_t rows) {
  Bitmap found(rows, /*is_full=*/!scope.among);
  const auto list = [&](const std::optional<RowLists>& lists) {
    const auto own = lists ? lists->of(query) : std::span<const std::int64_t>();
    return std::vector<std::uint32_t>(own.begin(), own.end());
  };
  found.insert(list(scope.among));
  found.erase(list(scope.excluded));
  if (scope.allowed) {
    found.intersect(*scope.allowed);
  }
  return found;
}

bool have_same_list(const std::optional<RowLists>& lists, std::size_t one, std::size_t other) {
  return !lists || std::ranges::equal(lists->of(one), lists->of(other));
}

template <class T>
void copy_into(const Array<T>& target, std::size_t first_row, const Array<T>& part) {
  std::ranges::copy(part.span(), target.data() + first_row * target.cols());
}

}  // namespace

MultiField::MultiField(index::VectorStore empty)
    : VectorField(std::move(empty), kMaxMultiVectors),
      last_documents_(std::make_shared<std::shared_ptr<const index::Documents>>()) {}

Field MultiField::spec() const {
  const store::Settings settings = store_.settings();
  return Multi{.dim = store_.dim(), .metric = settings.metric, .storage = settings.storage};
}

void MultiField::append(const Values& values, std::span<const std::uint32_t> rows,
                        const Task& task) {
  const auto& [offsets, vectors] = std::get<MultiView>(values);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const std::size_t count = offsets[i + 1] - offsets[i]; count > kMaxMultiVectors) {
      refuse_row("row", i, "has ", count, " vectors, which is past the limit of ",
                 kMaxMultiVectors);
    }
  }
  try {
    append_vectors(vectors.slice(offsets.front(), offsets.back() - offsets.front()), task);
  } catch (const Error& error) {
    if (!error.row()) {
      throw;
    }
    const std::int64_t vector = offsets.front() + static_cast<std::int64_t>(*error.row());
    const auto start = std::ranges::upper_bound(offsets, vector) - 1;
    refuse_row("row", start - offsets.begin(), "has a bad vector: number ", vector - *start, " ",
               cause_of(error));
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    map_.put(rows[i], static_cast<std::uint32_t>(offsets[i + 1] - offsets[i]));
  }
}

Neighbors MultiField::search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                             const SearchOptions& options) const {
  const auto* multi = std::get_if<MultiView>(&queries);
  if (multi == nullptr) {
    refuse("a Multi field is searched with a matrix of vectors for each query");
  }
  const index::VectorStore store = store_for(multi->vectors);
  const auto own = documents();
  if ((!scope.among && !scope.excluded) || multi->size() == 0) {
    return store.search_maxsim(*multi, *own, k, options, scope.allowed.get());
  }
  const std::size_t count = multi->size();
  index::check_k(k, count);
  Cancellation cancellation(options.timeout, options.interrupt);
  Neighbors all{allocate_array<std::int64_t>(count, k), allocate_array<float>(count, k),
                allocate_array<std::int64_t>(count), allocate_array<std::int32_t>(count)};
  // Consecutive queries that have the same lists go together.
  for (std::size_t first = 0, end = 1; first < count; first = end++) {
    while (end < count && have_same_list(scope.among, first, end) &&
           have_same_list(scope.excluded, first, end)) {
      ++end;
    }
    const Bitmap allowed = rows_in_scope(scope, first, map_.rows());
    SearchOptions rest = options;
    rest.timeout = cancellation.remaining();
    Neighbors found = store.search_maxsim(
        {multi->offsets.subspan(first, end - first + 1), multi->vectors}, *own, k, rest, &allowed);
    copy_into(all.rows, first, found.rows);
    copy_into(all.scores, first, found.scores);
    copy_into(all.counts, first, found.counts);
    copy_into(all.status, first, found.status);
    all.plan = std::move(found.plan);
  }
  return all;
}

std::shared_ptr<const index::Documents> MultiField::documents() const {
  const std::span starts = map_.starts();
  auto found = std::make_shared<const index::Documents>(starts);
  std::shared_ptr<const index::Documents> replaced;  // It is freed after the unlock.
  const std::scoped_lock lock(fork_safe_mutex(last_documents_.get()));
  std::shared_ptr<const index::Documents>& last = *last_documents_;
  if (!last || last->starts().data() != starts.data() || last->starts().size() != starts.size()) {
    replaced = std::exchange(last, std::move(found));
  }
  return last;
}

std::vector<std::optional<StoredVector>> MultiField::read(
    std::span<const std::uint32_t> rows) const {
  std::vector<std::optional<StoredVector>> values(rows.size());
  const std::vector<std::uint32_t> vectors = map_.vectors_of(rows);
  const Array<float> found =
      store_.corpus().gather(MatrixView::of(vectors), {.output = Output::kHost});
  const float* next = found.data();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const std::size_t size = map_.count(rows[i]) * found.cols(); size > 0) {
      values[i] = MultiVector{.dim = found.cols(), .values = {next, next + size}};
      next += size;
    }
  }
  return values;
}

}  // namespace nearfield::collection
