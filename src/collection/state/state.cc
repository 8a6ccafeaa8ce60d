#include "collection/state/state.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "base/process.h"

namespace nearfield::collection {
namespace {

void give(Record& record, const std::string& field, StoredVector value) {
  if (auto* floats = std::get_if<std::vector<float>>(&value); floats != nullptr && field.empty()) {
    record.vector = std::move(*floats);
    return;
  }
  if (field.empty()) {
    const auto& bits = std::get<std::vector<std::uint8_t>>(value);
    record.vector.assign(bits.begin(), bits.end());
  }
  record.vectors.emplace(field, std::move(value));
}

}  // namespace

std::uint64_t State::new_version() noexcept {
  static constinit std::atomic<std::uint64_t> issued{0};
  return ++issued;
}

State State::with_fields(FieldSet others) const {
  State state(std::move(others));
  state.properties_ = properties_;
  return state;
}

State State::next() const {
  State copy = with_fields(fields);
  copy.schema_version_ = schema_version_;
  copy.records = records;
  copy.columns_ = columns_;
  copy.update_columns_ = update_columns_;
  copy.filters_ = filters_;
  copy.live_ = last_live();
  return copy;
}

State State::compacted(const Progress& progress, Cancellation& cancellation) const {
  const std::vector<std::uint32_t> kept = live_rows().list();
  State fresh = with_fields(fields.compacted(kept, records, {progress, cancellation}));
  for (const std::uint32_t row : kept) {
    fresh.records.add(records.id(row), records.metadata(row));
  }
  fresh.prepare_like(*this, cancellation);
  return fresh;
}

State State::folded(Cancellation& cancellation) const {
  State fresh = with_fields(fields);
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
  columns_->prepare_like(*other.columns_, {records}, cancellation);
}

void State::reindex() {
  records.reindex();
  columns_->truncate(records.rows());
  update_columns_->truncate(records.updates().size());
}

bool State::continues(const State& earlier) const noexcept { return columns_ == earlier.columns_; }

bool State::differs_from(const State& earlier) const {
  return !continues(earlier) || records.changes() != earlier.records.changes() ||
         !fields.has_schema_of(earlier.fields) || !has_properties_of(earlier);
}

void State::set_properties(Properties properties) {
  if (properties != *properties_) {
    properties_ = std::make_shared<Properties>(std::move(properties));
    renew_schema_version();
  }
}

std::shared_ptr<const Bitmap> State::last_live() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return live_;
}

Matcher State::matcher() const {
  std::shared_ptr<const Bitmap> live = last_live();
  if (live->rows() != records.rows() || live->count() != records.size()) {
    live = std::make_shared<Bitmap>(records.live_rows(*live));
    const std::scoped_lock lock(fork_safe_mutex(this));
    live_ = live;
  }
  return {records, std::move(live), *columns_, *update_columns_, [this](std::string_view name) {
            return [&field = fields.at(name)](std::uint32_t row) { return field.has(row); };
          }};
}

Bitmap State::matching(const Filter& filter, Cancellation& cancellation) const {
  Matcher evaluator = matcher();
  evaluator.fetch(filter, cancellation);
  return evaluator.matching(filter, {}, cancellation).rows;
}

RowList State::matching_among(std::span<const std::uint32_t> rows, const Filter& filter,
                              Cancellation& cancellation) const {
  RecordStore few;
  for (const std::uint32_t row : rows) {
    few.add(records.id(row), records.metadata(row));
  }
  few.reserve();
  few.publish();
  Columns columns;
  Columns update_columns;
  Matcher evaluator(few, std::make_shared<Bitmap>(few.rows(), true), columns, update_columns,
                    [&](std::string_view name) {
                      return [&field = fields.at(name), rows](std::uint32_t i) {
                        return field.has(rows[i]);
                      };
                    });
  evaluator.fetch(filter, cancellation);
  RowList passing = evaluator.matching(filter, {}, cancellation).rows.list();
  for (std::uint32_t& row : passing) {
    row = rows[row];
  }
  return passing;
}

std::shared_ptr<const Bitmap> State::allowed_by(std::string_view where,
                                                Cancellation& cancellation) const {
  if (where == "{}" && records.tombstones().empty()) {
    return nullptr;
  }
  FilterCache::EntryPtr entry = filters_->find(where, records.changes());
  if (entry && entry->fields != fields.version()) {
    entry = nullptr;  // It may have tested a field that has been dropped.
  }
  if (!entry || entry->changes < records.changes()) {
    const Filter filter(where);
    Matcher evaluator = matcher();
    evaluator.fetch(filter, cancellation);
    const FilterCache::EntryPtr earlier = entry;
    const Passing nothing;
    entry = std::make_shared<FilterCache::Entry>(FilterCache::Entry{
        .where = std::string(where),
        .changes = records.changes(),
        .fields = fields.version(),
        .passing = evaluator.matching(filter, earlier ? earlier->passing : nothing, cancellation)});
    filters_->put(entry, earlier);
  }
  const Bitmap& allowed = entry->passing.rows;
  return allowed.count() < records.rows() ? std::shared_ptr<const Bitmap>(entry, &allowed)
                                          : nullptr;
}

std::vector<Record> State::read(std::span<const std::uint32_t> rows, bool with_vectors) const {
  std::vector<Record> found;
  found.reserve(rows.size());
  for (const std::uint32_t row : rows) {
    found.push_back({.id = std::string(records.id(row)),
                     .metadata = std::string(records.metadata(row)),
                     .is_embedded = fields.unnamed().is_embedded(row)});
  }
  if (!with_vectors) {
    return found;
  }
  for (const FieldSet::Entry& field : fields) {
    std::vector<std::optional<StoredVector>> values = field.store->read(rows);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (values[i]) {
        give(found[i], field.name, *std::move(values[i]));
      }
    }
  }
  return found;
}

std::vector<std::optional<Record>> State::get(const Strings& ids, bool with_vectors) const {
  std::vector<std::uint32_t> rows;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (const std::uint32_t row = records.find(ids[i]); row != kNoRow) {
      rows.push_back(row);
      places.push_back(i);
    }
  }
  std::vector<Record> found = read(rows, with_vectors);
  std::vector<std::optional<Record>> placed(ids.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    placed[places[i]] = std::move(found[i]);
  }
  return placed;
}

std::size_t State::bytes(bool on_host) const {
  const std::size_t host_only = records.bytes() + columns_->bytes() + update_columns_->bytes();
  return fields.bytes(on_host) + filters_->bytes(on_host) + (on_host ? host_only : 0);
}

}  // namespace nearfield::collection
