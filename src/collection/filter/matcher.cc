#include "collection/filter/matcher.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/parallel.h"

namespace nearfield::collection {
namespace {

/// A scan tests about this many rows in the time that it takes to list and sort one posting.
constexpr std::size_t kRowsPerPosting = 128;

/// Whether the postings of a condition's cover are exactly the rows that meet it.
bool is_its_own_cover(const Condition& condition) {
  switch (condition.kind) {
    case Condition::Kind::kTest:
      return !condition.test.has_date_operand && !condition.is_costly;
    case Condition::Kind::kAll:
      return condition.parts.size() == 1 && is_its_own_cover(condition.parts.front());
    case Condition::Kind::kAny:
      return std::ranges::all_of(condition.parts, is_its_own_cover);
    default:
      return false;
  }
}

/// Whether the id index answers a test, so that it needs no column.
bool lists_ids(const Test& test) {
  return test.subject.kind == Subject::Kind::kId && test.values.members;
}

/// The positions in the log of the live records that pass such a test. Of a record's updates it
/// lists only the last, which overrides the others.
RowList look_up_ids(const Test& test, const MetadataLog& log) {
  RowList positions;
  for (const Value& id : *test.values.members) {
    const std::uint32_t row = log.size() > 0 ? log.records.find(id.text) : kNoRow;
    if (row == kNoRow || !test.passes(id)) {
      continue;
    }
    if (const auto position = log.is_of_updates ? log.records.last_update(row) : row) {
      positions.push_back(*position);
    }
  }
  std::ranges::sort(positions);
  return positions;
}

/// Asks `holds` of each of a chunk's rows. `among` is as in ColumnChunk::matching.
template <class Holds>
Bitmap rows_where(ChunkSpan span, const RowList* among, const Holds& holds) {
  const auto count = among != nullptr ? static_cast<std::uint32_t>(among->size()) : span.rows;
  std::vector<std::uint32_t> words(Bitmap::words_for(count));
  for (std::uint32_t i = 0; i < count; ++i) {
    if (holds(among != nullptr ? (*among)[i] : i)) {
      words[i / Bitmap::kWordBits] |= 1U << (i % Bitmap::kWordBits);
    }
  }
  return {count, std::move(words)};
}

}  // namespace

void LogMatcher::fetch(const Condition& condition, Cancellation& cancellation) {
  const Test& test = condition.test;
  if (condition.kind == Condition::Kind::kElement) {
    return;
  }
  if (condition.kind == Condition::Kind::kField) {
    find_field_(condition.field);  // Refuses an unknown field even if there are no rows.
  } else if (lists_ids(test)) {
    looked_up_[&test] = look_up_ids(test, log_);
  } else if (condition.kind == Condition::Kind::kTest && !fetched_.contains(test.subject)) {
    fetched_[test.subject] = columns_.column(test.subject, log_, cancellation);
  }
  for (const Condition& part : condition.parts) {
    fetch(part, cancellation);
  }
}

void LogMatcher::narrow(Bitmap& rows, const Condition& condition, std::uint32_t first_row,
                        Cancellation& cancellation) const {
  const std::size_t first_chunk = std::ranges::count_if(
      spans_, [&](ChunkSpan span) { return span.first + span.rows <= first_row; });
  const std::size_t rows_per_worker = condition.is_costly ? 1U << 13 : 1U << 18;
  const std::size_t workers =
      std::min(thread_count(), 1 + (log_.size() - first_row) / rows_per_worker);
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

std::optional<RowList> LogMatcher::few_matching(const Condition& condition,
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
      list_postings(*test, chunk, candidates);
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

std::optional<LogMatcher::Cover> LogMatcher::cover_of(const Condition& condition,
                                                      std::size_t most_postings) const {
  std::optional<Cover> cover;
  if (lists_ids(condition.test)) {
    if (const std::size_t rows = looked_up_.at(&condition.test).size(); rows <= most_postings) {
      cover = {.tests = {&condition.test}, .postings = rows};
    }
  } else if (condition.kind == Condition::Kind::kTest) {
    cover = {.tests = {&condition.test}};
    for (const auto& chunk : *fetched_.at(condition.test.subject)) {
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
  } else if (condition.kind == Condition::Kind::kAny ||
             condition.kind == Condition::Kind::kAtLeast) {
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

void LogMatcher::list_postings(const Test& test, std::size_t chunk, RowList& rows) const {
  if (!lists_ids(test)) {
    (*fetched_.at(test.subject))[chunk]->list_postings(test, rows);
    return;
  }
  const RowList& found = looked_up_.at(&test);
  const ChunkSpan span = spans_[chunk];
  for (auto row = std::ranges::lower_bound(found, span.first);
       row != found.end() && *row - span.first < span.rows; ++row) {
    rows.push_back(*row - span.first);
  }
}

Bitmap LogMatcher::evaluate(const Condition& condition, std::size_t chunk,
                            const RowList* among) const {
  const ChunkSpan span = spans_[chunk];
  if (condition.kind == Condition::Kind::kElement) {
    JsonParser parser;
    return rows_where(span, among, [&](std::uint32_t row) {
      return condition.holds(parser.parse(log_.metadata(span.first + row)));
    });
  }
  if (condition.kind == Condition::Kind::kField) {
    const HasField has_field = find_field_(condition.field);
    return rows_where(span, among,
                      [&](std::uint32_t row) { return has_field(log_.row(span.first + row)); });
  }
  if (condition.kind == Condition::Kind::kAtLeast) {
    return evaluate_at_least(condition, chunk, among);
  }
  if (condition.kind != Condition::Kind::kTest) {
    return evaluate_parts(condition, chunk, among);
  }
  if (!lists_ids(condition.test)) {
    return (*fetched_.at(condition.test.subject))[chunk]->matching(condition.test, among);
  }
  RowList rows;
  list_postings(condition.test, chunk, rows);
  Bitmap listed(span.rows, false);
  listed.insert(rows);
  if (among == nullptr) {
    return listed;
  }
  return rows_where(span, among, [&](std::uint32_t row) { return listed.contains(row); });
}

Bitmap LogMatcher::evaluate_parts(const Condition& condition, std::size_t chunk,
                                  const RowList* among) const {
  if (condition.parts.empty()) {
    return {among != nullptr ? static_cast<std::uint32_t>(among->size()) : spans_[chunk].rows,
            true};
  }
  Bitmap passing = evaluate(condition.parts.front(), chunk, among);
  for (const Condition& part : std::span(condition.parts).subspan(1)) {
    if (condition.kind != Condition::Kind::kAll) {
      passing.unite(evaluate(part, chunk, among));
    } else if (!part.is_costly) {
      passing.intersect(evaluate(part, chunk, among));
    } else {
      const RowList bits = passing.list();
      RowList rows = bits;
      if (among != nullptr) {
        std::ranges::transform(bits, rows.begin(),
                               [&](std::uint32_t bit) { return (*among)[bit]; });
      }
      passing.scatter(bits, evaluate(part, chunk, &rows));
    }
  }
  if (condition.kind == Condition::Kind::kNone) {
    passing.flip();
  }
  return passing;
}

Bitmap LogMatcher::evaluate_at_least(const Condition& condition, std::size_t chunk,
                                     const RowList* among) const {
  std::vector<std::uint32_t> counts(among != nullptr ? among->size() : spans_[chunk].rows);
  for (const Condition& part : condition.parts) {
    for (const std::uint32_t bit : evaluate(part, chunk, among).list()) {
      ++counts[bit];
    }
  }
  return rows_where({0, static_cast<std::uint32_t>(counts.size())}, nullptr,
                    [&](std::uint32_t bit) { return counts[bit] >= condition.count; });
}

Matcher::Matcher(const RecordStore& records, std::shared_ptr<const Bitmap> live,
                 Columns& first_columns, Columns& update_columns, const FindField& find_field)
    : records_(records),
      live_(std::move(live)),
      first_(first_columns, {records}, find_field),
      updates_(update_columns, {records, /*is_of_updates=*/true}, find_field) {}

void Matcher::fetch(const Filter& filter, Cancellation& cancellation) {
  if (!filter.is_empty()) {
    first_.fetch(filter.root(), cancellation);
    updates_.fetch(filter.root(), cancellation);
  }
}

std::optional<RowList> Matcher::few_matching(const Filter& filter) const {
  if (filter.is_empty()) {
    return std::nullopt;
  }
  const std::span updated = records_.updated_rows();
  const std::size_t most = (records_.rows() + updated.size()) / kRowsPerPosting;
  std::optional<RowList> rows = first_.few_matching(filter.root(), most);
  const std::optional<RowList> updates =
      rows ? updates_.few_matching(filter.root(), most) : std::nullopt;
  if (!rows || !updates) {
    return std::nullopt;
  }
  if (!updated.empty()) {
    std::erase_if(*rows, [&](std::uint32_t row) { return records_.last_update(row).has_value(); });
    for (const std::uint32_t update : *updates) {
      if (records_.last_update(updated[update]) == update) {
        rows->push_back(updated[update]);
      }
    }
    std::ranges::sort(*rows);
  }
  if (!records_.tombstones().empty()) {
    std::erase_if(*rows, [&](std::uint32_t row) { return !live_->contains(row); });
  }
  return rows;
}

Passing Matcher::matching(const Filter& filter, const Passing& earlier,
                          Cancellation& cancellation) const {
  const std::span updated = records_.updated_rows();
  if (filter.is_empty()) {
    return {*live_, updated.size()};
  }
  if (const std::optional<RowList> few = few_matching(filter)) {
    Bitmap rows(records_.rows(), false);
    rows.insert(*few);
    return {std::move(rows), updated.size()};
  }
  Bitmap rows = earlier.rows;
  rows.resize(records_.rows(), true);
  first_.narrow(rows, filter.root(), earlier.rows.rows(), cancellation);
  if (earlier.updates < updated.size()) {
    const auto first = static_cast<std::uint32_t>(earlier.updates);
    const auto end = static_cast<std::uint32_t>(updated.size());
    Bitmap passing(end, true);
    updates_.narrow(passing, filter.root(), first, cancellation);
    rows.scatter(updated.subspan(first), passing.select({first, end - first}));
  }
  rows.intersect(*live_);
  return {std::move(rows), updated.size()};
}

}  // namespace nearfield::collection
