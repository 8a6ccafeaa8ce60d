#include "collection/filter/column_reader.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/parallel.h"

namespace nearfield::collection {
namespace {

/// Whether the postings of a condition's cover are exactly the rows that meet it.
bool is_its_own_cover(const Condition& condition) {
  switch (condition.kind) {
    case Condition::Kind::kTest:
      return !condition.test.has_date_operand;
    case Condition::Kind::kAll:
      return condition.parts.size() == 1 && is_its_own_cover(condition.parts.front());
    case Condition::Kind::kAny:
      return std::ranges::all_of(condition.parts, is_its_own_cover);
    default:
      return false;
  }
}

}  // namespace

void ColumnReader::fetch(const Condition& condition, Cancellation& cancellation) {
  const Path& path = condition.test.path;
  if (condition.kind == Condition::Kind::kTest && !fetched_.contains(path)) {
    fetched_[path] = columns_.column(path, metadata_, cancellation);
  }
  for (const Condition& part : condition.parts) {
    fetch(part, cancellation);
  }
}

void ColumnReader::narrow(Bitmap& rows, const Condition& condition, std::uint32_t first_row,
                          Cancellation& cancellation) const {
  const std::size_t first_chunk = std::ranges::count_if(
      spans_, [&](ChunkSpan span) { return span.first + span.rows <= first_row; });
  const std::size_t workers =
      std::min(thread_count(), 1 + (metadata_.size() - first_row) / (1U << 18));
  std::vector<Bitmap> passing(spans_.size() - first_chunk);
  parallel_for(passing.size(), workers, cancellation,
               [&](std::size_t task, std::size_t /*worker*/) {
                 passing[task] = evaluate(condition, first_chunk + task, nullptr);
               });
  for (std::size_t task = 0; task < passing.size(); ++task) {
    const ChunkSpan span = spans_[first_chunk + task];
    if (span.first < first_row) {
      Bitmap untouched(first_row - span.first, true);
      untouched.resize(span.rows, false);
      passing[task].unite(untouched);
    }
    rows.intersect(passing[task], span.first);
  }
}

std::optional<RowList> ColumnReader::few_matching(const Condition& condition,
                                                  std::size_t most_postings) const {
  const std::optional<Cover> cover = cover_of(condition, most_postings);
  if (!cover) {
    return std::nullopt;
  }
  const bool is_exact = is_its_own_cover(condition);
  RowList rows;
  rows.reserve(cover->postings);
  RowList candidates;
  for (std::size_t chunk = 0; chunk < spans_.size(); ++chunk) {
    candidates.clear();
    for (const Test* test : cover->tests) {
      chunks_of(*test)[chunk]->list_postings(*test, candidates);
    }
    if (!std::ranges::is_sorted(candidates)) {
      std::ranges::sort(candidates);
    }
    candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());
    const auto count = static_cast<std::uint32_t>(candidates.size());
    const Bitmap passing =
        is_exact || count == 0 ? Bitmap() : evaluate(condition, chunk, &candidates);
    for (std::uint32_t i = 0; i < count; ++i) {
      if (is_exact || passing.contains(i)) {
        rows.push_back(spans_[chunk].first + candidates[i]);
      }
    }
  }
  return rows;
}

std::optional<ColumnReader::Cover> ColumnReader::cover_of(const Condition& condition,
                                                          std::size_t most_postings) const {
  std::optional<Cover> cover;
  if (condition.kind == Condition::Kind::kTest) {
    cover = {.tests = {&condition.test}};
    for (const auto& chunk : chunks_of(condition.test)) {
      cover->postings += chunk->count_postings(condition.test);
      if (cover->postings > most_postings) {
        return std::nullopt;
      }
    }
  } else if (condition.kind == Condition::Kind::kAll) {
    for (const Condition& part : condition.parts) {
      if (auto smaller = cover_of(part, cover ? cover->postings : most_postings)) {
        cover = std::move(smaller);
      }
    }
  } else if (condition.kind == Condition::Kind::kAny) {
    cover = Cover{};
    for (const Condition& part : condition.parts) {
      const std::optional<Cover> more = cover_of(part, most_postings - cover->postings);
      if (!more) {
        return std::nullopt;
      }
      cover->tests.insert(cover->tests.end(), more->tests.begin(), more->tests.end());
      cover->postings += more->postings;
    }
  }
  return cover;
}

Bitmap ColumnReader::evaluate(const Condition& condition, std::size_t chunk,
                              const RowList* among) const {
  if (condition.kind == Condition::Kind::kTest) {
    return chunks_of(condition.test)[chunk]->matching(condition.test, among);
  }
  if (condition.parts.empty()) {
    return {among != nullptr ? static_cast<std::uint32_t>(among->size()) : spans_[chunk].rows,
            true};
  }
  Bitmap passing = evaluate(condition.parts.front(), chunk, among);
  for (const Condition& part : std::span(condition.parts).subspan(1)) {
    if (condition.kind == Condition::Kind::kAll) {
      passing.intersect(evaluate(part, chunk, among));
    } else {
      passing.unite(evaluate(part, chunk, among));
    }
  }
  if (condition.kind == Condition::Kind::kNone) {
    passing.flip();
  }
  return passing;
}

}  // namespace nearfield::collection
