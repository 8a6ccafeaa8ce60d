#include "collection/fields/sparse_field.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

/// Bounds the memory of a large write.
constexpr std::size_t kMaxPendingTerms = std::size_t{1} << 23;

bool is_valid_weight(float weight) { return std::abs(weight) <= kMaxSparseWeight; }

/// The values of one vector that are not 0. Refuses a bad one, calling it `noun` and its number.
std::vector<WeightedTerm> checked_terms(const SparseView& vectors, std::size_t number,
                                        const char* noun) {
  const std::size_t first = vectors.offsets[number];
  const std::size_t count = vectors.offsets[number + 1] - first;
  if (count > kMaxSparseValues) {
    refuse_row(noun, number, "has ", count, " values, which is past the limit of ",
               kMaxSparseValues, " for a sparse vector");
  }
  std::vector<WeightedTerm> terms(count);
  for (std::size_t i = 0; i < count; ++i) {
    terms[i] = {vectors.indices[first + i], vectors.weights[first + i]};
    if (!is_valid_weight(terms[i].weight)) {
      refuse_row(noun, number, "has the weight ", terms[i].weight, " at index ", terms[i].term,
                 ", but a weight must be a number from ", -kMaxSparseWeight, " to ",
                 kMaxSparseWeight);
    }
  }
  if (!std::ranges::is_sorted(terms, {}, &WeightedTerm::term)) {
    std::ranges::sort(terms, {}, &WeightedTerm::term);
  }
  if (const auto repeated = std::ranges::adjacent_find(terms, {}, &WeightedTerm::term);
      repeated != terms.end()) {
    refuse_row(noun, number, "has the index ", repeated->term, " twice; add up its weights first");
  }
  std::erase_if(terms, [](const WeightedTerm& term) { return term.weight == 0; });
  return terms;
}

bool has_sparse_values(const RunArrays& arrays) {
  return (arrays.terms.empty() || std::in_range<std::uint32_t>(arrays.terms.back())) &&
         std::ranges::all_of(arrays.weights,
                             [](float weight) { return weight != 0 && is_valid_weight(weight); });
}

SparseVector vector_of(const PostingRun& run, Document document) {
  const ForwardIndex& forward = run.forward_index();
  SparseVector vector;
  for (std::uint32_t i = forward.starts[document]; i < forward.starts[document + 1]; ++i) {
    vector.indices.push_back(
        static_cast<std::uint32_t>(run.arrays().terms[forward.term_numbers[i]]));
    vector.weights.push_back(forward.weights[i]);
  }
  return vector;
}

}  // namespace

void SparseField::append(const Values& values, std::span<const std::uint32_t> rows,
                         const Task& task) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    add_pending(rows[i], checked_terms(std::get<SparseView>(values), i, "row"), task);
  }
}

void SparseField::append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                                std::uint32_t first, const Task& task) {
  std::uint32_t row = first;
  for (const std::optional<StoredVector>& value : source.read(from)) {
    if (value) {
      const auto& [indices, weights] = std::get<SparseVector>(*value);
      std::vector<WeightedTerm> terms(indices.size());
      for (std::size_t i = 0; i < terms.size(); ++i) {
        terms[i] = {indices[i], weights[i]};
      }
      add_pending(row, std::move(terms), task);
    }
    ++row;
  }
}

void SparseField::add_pending(std::uint32_t row, std::vector<WeightedTerm> terms,
                              const Task& task) {
  pending_terms_ += terms.size();
  pending_.push_back({row, std::move(terms)});
  if (pending_terms_ > kMaxPendingTerms) {
    index_pending(task);
  }
}

void SparseField::index_pending(const Task& task) {
  const std::vector<PendingRow> rows = std::exchange(pending_, {});
  pending_terms_ = 0;
  const auto invert = [&](std::size_t first, std::size_t end, std::size_t /*worker*/) {
    RunBuilder builder;
    for (const auto& [row, terms] : std::span(rows).subspan(first, end - first)) {
      builder.add(row, /*length=*/0, terms);
    }
    return std::move(builder).finish();
  };
  add(
      rows.size(), [&](std::size_t i) { return rows[i].terms.size() * sizeof(float); }, invert,
      task);
}

void SparseField::catch_up(const RecordStore& before, const RecordStore& after, const Task& task) {
  index_pending(task);
  end_write(before, after, task);
}

void SparseField::load(const store::Changes& changes, const RecordStore& before,
                       const RecordStore& after, const Task& task) {
  if (!load_runs(changes, after, has_sparse_values, task).empty()) {
    changes.fail_as_damaged("a sparse field has the postings of a text field");
  }
  end_load(before, after, task);
}

Neighbors SparseField::search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                              const SearchOptions& options) const {
  const auto* vectors = std::get_if<SparseView>(&queries);
  if (vectors == nullptr) {
    refuse("a Sparse field is searched with a sparse vector for each query");
  }
  std::vector<std::vector<WeightedTerm>> terms(vectors->size());
  for (std::size_t query = 0; query < terms.size(); ++query) {
    terms[query] = checked_terms(*vectors, query, "query");
  }
  const auto terms_of = [&](std::size_t query, std::size_t /*worker*/) {
    return std::move(terms[query]);
  };
  return search_index(terms.size(), terms_of, k, scope, options);
}

std::vector<std::optional<StoredVector>> SparseField::read(
    std::span<const std::uint32_t> rows) const {
  std::vector<std::optional<StoredVector>> values(rows.size());
  for (const LiveRun& run : index().runs()) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (const std::optional<Document> document = run.document_of(rows[i])) {
        values[i] = vector_of(run.run(), *document);
      }
    }
  }
  return values;
}

}  // namespace nearfield::collection
