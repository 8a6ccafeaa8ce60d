// A collection orders each record by the first of its values, while Qdrant lists it under each. So
// a page reads records until no later one can have a value that belongs on it.
#include "server/qdrant/filter/order.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <set>

#include "collection/filter/path.h"
#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/filter/where.h"

namespace nearfield::server::qdrant {
namespace {

using collection::Value;

/// A number as it is, and a date as its whole microseconds since 1970.
Value order_number(const Value& value) {
  const std::optional<Value> moment = collection::moment_of(value);
  if (!moment) {
    return value;
  }
  std::string fraction(moment->text);
  fraction.resize(6, '0');
  const auto seconds = static_cast<std::int64_t>(moment->number);
  return *collection::integer_in(std::to_string(seconds * 1'000'000 + std::stoi(fraction)));
}

/// The date, as JSON, that is so many microseconds after 1970, plus `shift`. It stays within the
/// years 0 to 9999.
std::string date_after(const Value& number, std::int64_t shift) {
  using std::chrono::microseconds;
  constexpr std::int64_t kFirst = -62'167'219'200'000'000;
  constexpr std::int64_t kLast = 253'402'300'799'999'999;
  const auto whole = static_cast<std::int64_t>(std::clamp(number.number, -1e18, 1e18));
  const std::chrono::sys_time<microseconds> moment(
      microseconds(std::clamp(whole + number.remainder + shift, kFirst, kLast)));
  const auto midnight = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day day(midnight);
  const std::chrono::hh_mm_ss time(moment - midnight);
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), R"("%04d-%02u-%02uT%02d:%02d:%02d.%06d")",
                static_cast<int>(day.year()), static_cast<unsigned>(day.month()),
                static_cast<unsigned>(day.day()), static_cast<int>(time.hours().count()),
                static_cast<int>(time.minutes().count()), static_cast<int>(time.seconds().count()),
                static_cast<int>(time.subseconds().count()));
  return text.data();
}

Value read_start_from(const Json& start) {
  if (!start.is_text() && !start.is_number()) {
    start.refuse("must be a number or a date");
  }
  return start.is_text() ? order_number(collection::string_value(read_date(start)))
                         : collection::value_of(start.element());
}

}  // namespace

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
      start_from_ = read_start_from(*start);
    }
  }
  const FilteredKey indexed{key.where_key(), payload_index_of(key, schema)};
  const auto add_source = [&](std::string_view function, const auto& bound) {
    const std::string values = indexed.path + std::string(function);
    sources_.push_back({values, start_from_
                                    ? where::test(values, descending_ ? "$lte" : "$gte", bound())
                                    : where::test(values, "$exists", "true")});
  };
  as_floats_ = indexed.is_indexed_as("float");
  if (!indexed.is_indexed_as("datetime")) {
    add_source(indexed.is_indexed_as("integer") ? ".integers()" : ".numbers()",
               [&] { return collection::json_of(*start_from_); });
  }
  if (!indexed.is_indexed_as("integer") && !as_floats_) {
    // One microsecond more takes in the dates that have finer fractions.
    add_source(".dates()", [&] { return date_after(*start_from_, descending_ ? 1 : 0); });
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
      entry.number.is_float = entry.number.is_float || as_floats_;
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
  RecordsOptions wanted{.where = where_both(options.where, source.test),
                        .with_vectors = options.with_vectors,
                        .call = options.call,
                        .order_by = source.key,
                        .descending = descending_,
                        .limit = std::clamp<std::size_t>(options.limit, 1, snapshot.size() + 1)};
  while (true) {
    const std::size_t end = wanted.offset + *wanted.limit;
    Value reached;  // No record that is still to be read has a value before this.
    RecordCursor cursor = snapshot.records(wanted);
    for (; std::optional<Record> next = cursor.next(); ++wanted.offset) {
      const auto record = std::make_shared<const Record>(*std::move(next));
      std::set<Value, decltype(in_order)> numbers(in_order);
      collection::visit_values(parser.parse(record->metadata), path,
                               [&](const Value& value) { numbers.insert(order_number(value)); });
      reached = *numbers.begin();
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
