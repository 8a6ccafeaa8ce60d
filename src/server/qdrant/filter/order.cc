// A collection orders each record by the first of its values, while Qdrant lists it under each. So
// a page reads records until no later one can have a value that belongs on it.
#include "server/qdrant/filter/order.h"

#include <algorithm>
#include <memory>
#include <set>

#include "collection/filter/path.h"
#include "collection/search/ranker.h"
#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/numbers.h"
#include "server/qdrant/filter/where.h"

namespace nearfield::server::qdrant {

using collection::Value;

struct OrderBy::Entry {
  Value number;
  std::shared_ptr<const Record> record;
};

OrderBy::OrderBy(const Json& order_by, const Schema& schema) {
  const KeyPath key = KeyPath::read(order_by.is_object() ? order_by.at("key") : order_by);
  if (order_by.is_object()) {
    order_by.allow_only({"key", "direction", "start_from"});
    const std::optional<Json> direction = order_by.find("direction");
    descending_ = direction && direction->choice({"asc", "desc"}) == 1;
    if (const std::optional<Json> start = order_by.find("start_from")) {
      start_from_ = as_number(read_number_or_date(*start));
    }
  }
  const FilteredKey indexed{key.where_key(), payload_index_of(key, schema)};
  is_of_floats_ = indexed.is_indexed_as("float");
  is_of_integers_ = indexed.is_indexed_as("integer");
  const auto add_source = [&](bool is_of_dates) {
    JsonWriter operators;
    operators.begin_object().key("$exists").boolean(true);
    if (start_from_) {
      // One microsecond more takes in the dates that have finer fractions.
      operators.key(descending_ ? "$lte" : "$gte")
          .raw(is_of_dates ? date_of(*start_from_, descending_ ? 1 : 0)
                           : collection::json_of(*start_from_));
    }
    const std::string values = indexed.path + (is_of_dates ? ".dates()" : ".numbers()");
    sources_.push_back({values, where::member(values, operators.end_object().take())});
  };
  if (!indexed.is_indexed_as("datetime")) {
    add_source(/*is_of_dates=*/false);
  }
  if (!is_of_integers_ && !is_of_floats_) {
    add_source(/*is_of_dates=*/true);
  }
}

std::vector<OrderedRecord> OrderBy::page(const Snapshot& snapshot,
                                         const OrderedPageOptions& options) const {
  std::vector<Entry> entries;
  for (const Source& source : sources_) {
    const std::vector<Entry> more = first_entries(snapshot, source, options);
    entries.insert(entries.end(), more.begin(), more.end());
  }
  std::ranges::stable_sort(
      entries, [&](const Entry& a, const Entry& b) { return is_before(a.number, b.number); });
  std::vector<OrderedRecord> page;
  std::set<std::string_view> listed;
  for (Entry& entry : entries) {
    if (page.size() < options.limit &&
        (!options.once_each || listed.insert(entry.record->id).second)) {
      entry.number.is_float = is_of_floats_ || (entry.number.is_float && !is_of_integers_);
      page.push_back({*entry.record, collection::json_of(entry.number)});
    }
  }
  return page;
}

std::vector<OrderBy::Entry> OrderBy::first_entries(const Snapshot& snapshot, const Source& source,
                                                   const OrderedPageOptions& options) const {
  const auto in_order = [&](const Value& a, const Value& b) { return is_before(a, b); };
  const collection::Path path = collection::path_of(source.key);
  collection::JsonParser parser;
  std::vector<Entry> entries;
  RecordsOptions wanted{.where = collection::both_filters(options.where, source.test),
                        .with_vectors = options.with_vectors,
                        .call = options.call,
                        .order_by = source.key,
                        .descending = descending_,
                        .limit = std::clamp<std::size_t>(options.limit, 1, snapshot.size() + 1)};
  while (true) {
    const std::size_t end = wanted.offset + *wanted.limit;
    Value reached;  // No record that is still to be read has a value before this.
    RecordCursor cursor = snapshot.records(wanted);
    for (std::optional<Record> next = cursor.next(); next; next = cursor.next()) {
      ++wanted.offset;
      const auto record = std::make_shared<const Record>(*std::move(next));
      std::set<Value, decltype(in_order)> numbers(in_order);
      collection::visit_values(parser.parse(record->metadata), path,
                               [&](const Value& value) { numbers.insert(as_number(value)); });
      reached = *numbers.begin();
      std::erase_if(numbers, [&](const Value& one) { return is_of_integers_ && !is_int64(one); });
      auto number = start_from_ ? numbers.lower_bound(*start_from_) : numbers.begin();
      for (std::size_t left = options.once_each ? 1 : options.limit;
           left > 0 && number != numbers.end(); --left) {
        entries.push_back({*number++, record});
      }
    }
    std::ranges::stable_sort(entries, in_order, &Entry::number);
    entries.resize(std::min(entries.size(), options.limit));
    const bool is_full = entries.size() == options.limit;
    if (wanted.offset < end ||
        (is_full && (entries.empty() || !is_before(reached, entries.back().number)))) {
      return entries;
    }
    wanted.limit = 3 * end;
  }
}

}  // namespace nearfield::server::qdrant
