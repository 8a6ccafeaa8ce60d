// The public views of one state: Snapshot and RecordCursor.
#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "collection/browse/facets.h"
#include "collection/browse/order.h"
#include "collection/search/hits.h"
#include "index/api/vector_store.h"
#include "nearfield/records.h"
#include "runtime/transfer.h"

namespace nearfield {

const collection::State& collection::state_of(const Snapshot& snapshot) noexcept {
  return *snapshot.state_;
}

std::size_t Snapshot::size() const noexcept { return state_->records.size(); }

Fields Snapshot::fields() const { return state_->fields.specs(); }

const Properties& Snapshot::properties() const noexcept { return state_->properties(); }

std::uint64_t Snapshot::version() const noexcept { return state_->version(); }

std::uint64_t Snapshot::schema_version() const noexcept { return state_->schema_version(); }

std::vector<std::optional<Record>> Snapshot::get(const Strings& ids,
                                                 const GetOptions& options) const {
  return state_->get(ids, options.with_vectors);
}

bool Snapshot::contains(std::string_view id) const noexcept {
  return state_->records.find(id) != collection::kNoRow;
}

std::size_t Snapshot::count(std::string_view where, const CallOptions& options) const {
  Cancellation cancellation(options.timeout, options.interrupt);
  return state_->matching(collection::Filter(where), cancellation).count();
}

std::vector<Facet> Snapshot::facets(std::string_view key, const FacetOptions& options) const {
  return count_facets(*state_, key, options);
}

Neighbors Snapshot::search(const MatrixView& queries, std::size_t k,
                           const QueryOptions& options) const {
  return search(Query{.target = queries}, k, options);
}

Neighbors Snapshot::search(const Query& query, std::size_t k, const QueryOptions& options) const {
  return collection::find_neighbors(*state_, query, k, options);
}

HitTable Snapshot::search_table(const MatrixView& queries, std::size_t k,
                                const QueryOptions& options) const {
  return search_table(Query{.target = queries}, k, options);
}

HitTable Snapshot::search_table(const Query& query, std::size_t k,
                                const QueryOptions& options) const {
  return collection::find_table(*state_, query, k, options);
}

RecordCursor Snapshot::records(const RecordsOptions& options) const {
  return detail::Access::make<RecordCursor>(state_, page_of_rows(*state_, options),
                                            options.with_vectors);
}

std::vector<std::optional<std::string>> Snapshot::ids(const MatrixView& rows) const {
  const collection::RecordStore& records = state_->records;
  index::check_view(rows, "rows");
  Cancellation never;
  const MatrixView on_host = runtime::download(rows, Stream{}, never);
  index::check_row_numbers(on_host, records.rows(), "rows");
  const Elements numbers = elements_of(on_host);
  std::vector<std::optional<std::string>> ids(numbers.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto row = static_cast<std::uint32_t>(numbers.integer(i));
    if (row != collection::kNoRow && records.is_live(row)) {
      ids[i] = records.id(row);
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
    waiting_ = state_->read(rows, with_vectors_);
    std::ranges::reverse(waiting_);
    fetched_ += rows.size();
  }
  Record record = std::move(waiting_.back());
  waiting_.pop_back();
  return record;
}

}  // namespace nearfield
