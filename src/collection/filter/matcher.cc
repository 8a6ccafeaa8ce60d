#include "collection/filter/matcher.h"

#include <algorithm>
#include <span>
#include <utility>

namespace nearfield::collection {
namespace {

/// A scan tests about this many rows in the time that it takes to list and sort one posting.
constexpr std::size_t kRowsPerPosting = 128;

}  // namespace

Matcher::Matcher(const RecordStore& records, std::shared_ptr<const Bitmap> live,
                 Columns& first_columns, Columns& update_columns)
    : records_(records),
      live_(std::move(live)),
      first_(first_columns, records.first_metadata()),
      updates_(update_columns, records.updates()) {}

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
