#include "collection/browse/table.h"

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "base/errors.h"
#include "collection/browse/selection.h"
#include "collection/browse/vector_column.h"
#include "collection/search/bulk.h"
#include "collection/search/projection.h"

namespace nearfield::collection {
namespace {

using Texts = std::span<const std::string_view>;

/// The top-level keys of the objects, in the order in which they first appear.
Strings keys_in(Texts metadata, Cancellation& cancellation) {
  constexpr std::size_t kRecordsPerCheck = 1024;
  JsonParser parser;
  std::set<std::string, std::less<>> seen;
  Strings keys;
  for (std::size_t i = 0; i < metadata.size(); ++i) {
    if (i % kRecordsPerCheck == 0) {
      cancellation.check();
    }
    for (const dom::key_value_pair member : parser.parse(metadata[i])) {
      if (!seen.contains(member.key)) {
        keys.push_back(*seen.emplace(member.key).first);
      }
    }
    if (keys.size() > kMaxDefaultColumns) {
      refuse("the records have more than ", kMaxDefaultColumns,
             " different keys, which is too many to make a column of each; name some in keys");
    }
  }
  return keys;
}

/// A key as a filter names it, so that it reaches nothing else.
std::string escaped_key(std::string_view key) {
  std::string escaped;
  for (const char character : key) {
    escaped += character == '.' || character == '\\' ? "\\" : "";
    escaped += character;
  }
  return escaped;
}

/// Columns whose names differ.
struct NamedColumns {
  /// While the name is taken, it gets the prefix.
  void add(Column column, std::string name, std::string_view prefix) {
    while (!names.insert(name).second) {
      name.insert(0, prefix);
    }
    column.name = std::move(name);
    columns.push_back(std::move(column));
  }

  std::vector<Column> columns;
  std::set<std::string> names;
};

void add_keys(NamedColumns& table, Texts metadata, const std::optional<Strings>& given,
              Cancellation& cancellation) {
  const Strings names = given ? *given : keys_in(metadata, cancellation);
  Strings keys = names;
  for (std::string& key : keys) {
    if (!given) {
      key = escaped_key(key);
    } else if (table.names.contains(key)) {
      refuse("keys has \"", key, "\", but the table has a column of that name already; ",
             "leave out keys, and that key's column is named \"metadata.", key, '"');
    }
  }
  std::vector<Column> columns = Projection(keys).columns(metadata, cancellation);
  for (std::size_t i = 0; i < names.size(); ++i) {
    table.add(std::move(columns[i]), names[i], "metadata.");
  }
}

}  // namespace

std::vector<Column> table_of_records(const State& state, const TableOptions& options) {
  Cancellation cancellation(options.call.timeout, options.call.interrupt);
  const RowList rows = rows_passing(state, options.where, cancellation).list();
  std::vector<std::string_view> texts(rows.size());
  NamedColumns table;
  std::ranges::transform(rows, texts.begin(), [&](auto row) { return state.records.id(row); });
  table.add(text_column(texts, Column::Type::kText, cancellation), "id", "");
  if (options.with_vectors) {
    for (const FieldSet::Entry& field : state.fields) {
      Column vectors = vector_column(*field.store, rows, cancellation);
      if (field.name.empty() || vectors.type != Column::Type::kNull) {
        table.add(std::move(vectors), field.name.empty() ? "vector" : field.name, "vectors.");
      }
    }
  }
  std::ranges::transform(rows, texts.begin(),
                         [&](auto row) { return state.records.metadata(row); });
  add_keys(table, texts, options.keys, cancellation);
  return std::move(table.columns);
}

}  // namespace nearfield::collection
