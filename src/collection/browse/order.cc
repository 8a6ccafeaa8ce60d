// Each group of a column has its values sorted already. An order merges the groups, and stops at
// the end of the page.
#include "collection/browse/order.h"

#include <algorithm>
#include <queue>
#include <span>

#include "collection/browse/selection.h"

namespace nearfield::collection {
namespace {

/// Steps through those values of a group that selected rows have, and that have a place in an
/// order.
class ValueCursor {
 public:
  ValueCursor(const SelectedChunk& chunk, const EntryGroup& group, bool descending)
      : chunk_(&chunk), group_(&group), descending_(descending) {
    const std::vector<Value>& distinct = group.ordered().distinct;
    const auto rank_of = [&](Value::Kind kind) {
      return std::ranges::lower_bound(distinct, kind, {}, &Value::kind) - distinct.begin();
    };
    first_ = rank_of(Value::Kind::kBool);
    end_ = rank_of(Value::Kind::kContainer);
  }

  /// Moves to the next value, at first to the first. Returns false if there is none.
  [[nodiscard]] bool advance() {
    while (first_ < end_) {
      rank_ = descending_ ? --end_ : first_++;
      if (std::ranges::any_of(entries(), [&](std::uint16_t entry) { return is_selected(entry); })) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] const Value& value() const { return group_->ordered().distinct[rank_]; }

  /// Appends the selected records that have the value and are not yet `taken`, and marks them.
  void take_rows(RowList& rows, std::vector<bool>& taken) const {
    for (const std::uint16_t entry : entries()) {
      const std::uint32_t row = chunk_->log.row(chunk_->first + group_->row_of(entry));
      if (is_selected(entry) && !taken[row]) {
        taken[row] = true;
        rows.push_back(row);
      }
    }
  }

 private:
  [[nodiscard]] std::span<const std::uint16_t> entries() const {
    return group_->ordered().postings_of(rank_, rank_ + 1);
  }
  [[nodiscard]] bool is_selected(std::uint16_t entry) const {
    return chunk_->selected.contains(group_->row_of(entry));
  }

  const SelectedChunk* chunk_;
  const EntryGroup* group_;
  bool descending_;
  std::size_t first_ = 0;  ///< The ranks from this up to `end_` are still to come.
  std::size_t end_ = 0;
  std::size_t rank_ = 0;
};

/// The first `count` of the passing rows, in the order of a subject.
RowList first_in_order(const State& state, const Bitmap& passing, const Subject& subject,
                       bool descending, std::size_t count, Cancellation& cancellation) {
  const std::vector<SelectedChunk> chunks = select_chunks(state, subject, passing, cancellation);
  const auto is_later = [=](const ValueCursor& a, const ValueCursor& b) {
    return descending ? a.value() < b.value() : b.value() < a.value();
  };
  std::priority_queue<ValueCursor, std::vector<ValueCursor>, decltype(is_later)> cursors(is_later);
  const auto advance = [&](ValueCursor cursor) {
    if (cursor.advance()) {
      cursors.push(cursor);
    }
  };
  for (const SelectedChunk& chunk : chunks) {
    for (const EntryGroup& group : chunk.chunk->groups()) {
      if (chunk.selected.count() > 0) {
        advance({chunk, group, descending});
      }
    }
  }

  constexpr std::size_t kValuesPerCheck = 4096;
  RowList rows;
  std::vector<bool> taken(passing.rows());
  for (std::size_t values = 0; !cursors.empty() && rows.size() < count; ++values) {
    if (values % kValuesPerCheck == 0) {
      cancellation.check();
    }
    const std::size_t first_tie = rows.size();
    for (const Value value = cursors.top().value();
         !cursors.empty() && cursors.top().value() == value;) {
      const ValueCursor cursor = cursors.top();
      cursors.pop();
      cursor.take_rows(rows, taken);
      advance(cursor);
    }
    const std::size_t end = std::min(rows.size(), count);
    std::nth_element(rows.data() + first_tie, rows.data() + end, rows.data() + rows.size());
    rows.resize(end);
    std::ranges::sort(std::span(rows).subspan(first_tie));
  }
  for (std::uint32_t row = 0; rows.size() < count; ++row) {
    if (passing.contains(row) && !taken[row]) {
      rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace

RowList page_of_rows(const State& state, const RecordsOptions& options) {
  Cancellation cancellation(options.call.timeout, options.call.interrupt);
  const Bitmap passing = rows_passing(state, options.where, cancellation);
  const std::size_t first = std::min(options.offset, passing.count());
  const std::size_t left = passing.count() - first;
  const std::size_t end = first + std::min(left, options.limit.value_or(left));
  RowList rows = options.order_by ? first_in_order(state, passing, subject_of(*options.order_by),
                                                   options.descending, end, cancellation)
                                  : passing.list();
  if (options.descending && !options.order_by) {
    std::ranges::reverse(rows);
  }
  return {rows.data() + first, rows.data() + end};
}

}  // namespace nearfield::collection
