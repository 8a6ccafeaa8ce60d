#include "collection/search/projection.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "base/errors.h"
#include "collection/search/bulk.h"
#include "collection/search/typed_column.h"

namespace nearfield::collection {
namespace {

constexpr std::size_t kRecordsPerTask = 512;

/// Reads the values of one record after another. For one thread at a time.
class ValueReader {
 public:
  void parse(std::span<const std::string_view> metadata, std::size_t index) {
    constexpr std::size_t kPrefetchDistance = 4;
    __builtin_prefetch(metadata[std::min(index + kPrefetchDistance, metadata.size() - 1)].data());
    record_ = parser_.parse(metadata[index]);
  }

  /// Returns whether the record has the path. If so, `append_value` gives its value.
  [[nodiscard]] bool find(const Path& path) {
    found_.clear();
    visit_elements(record_, path, [this](dom::element element, bool is_in_list) {
      found_.push_back(element);
      is_in_list_ = is_in_list;
    });
    return !found_.empty();
  }

  void append_value(std::string& json) const {
    if (found_.size() == 1 && !is_in_list_) {
      append_json(json, found_.front());
      return;
    }
    char separator = '[';
    for (const dom::element element : found_) {
      json += std::exchange(separator, ',');
      append_json(json, element);
    }
    json += ']';
  }

 private:
  JsonParser parser_;
  dom::object record_;
  std::vector<dom::element> found_;
  bool is_in_list_ = false;
};

}  // namespace

Projection::Projection(const Strings& keys) : keys_(keys) {
  std::set<std::string_view> seen;
  for (const std::string& key : keys) {
    if (!simdjson::validate_utf8(key)) {
      refuse("keys has a key that is not UTF-8");
    }
    if (!seen.insert(key).second) {
      refuse("keys has \"", key, "\" twice; name each key once");
    }
    if (paths_.emplace_back(path_of(key)).has_function()) {
      refuse("keys has \"", key, "\", but takes no path that ends in a function");
    }
  }
}

Column Projection::objects(std::span<const std::string_view> metadata,
                           Cancellation& cancellation) const {
  std::vector<std::string_view> views(metadata.size(), "{}");
  std::vector<std::string> texts(keys_.empty() ? 0 : metadata.size());
  for_each_range(texts.size(), kRecordsPerTask, cancellation, [&](const TaskRange& range) {
    ValueReader reader;
    for (std::size_t i = range.first; i < range.end; ++i) {
      reader.parse(metadata, i);
      std::string& json = texts[i];
      for (std::size_t key = 0; key < keys_.size(); ++key) {
        if (reader.find(paths_[key])) {
          json += json.empty() ? '{' : ',';
          append_json_string(json, keys_[key]);
          json += ':';
          reader.append_value(json);
        }
      }
      views[i] = json += json.empty() ? "{}" : "}";
    }
  });
  return text_column(views, Column::Type::kJson, cancellation);
}

// A column's type depends on all its values, so they must all be parsed at one time. Each task
// copies its values into a small document of its own, so that the rest of the metadata is not held.
std::vector<Column> Projection::columns(std::span<const std::string_view> metadata,
                                        Cancellation& cancellation) const {
  if (keys_.empty()) {
    return {};
  }
  std::deque<JsonParser> documents(ceil_div(metadata.size(), kRecordsPerTask));
  std::vector<std::vector<Cell>> cells(keys_.size(), std::vector<Cell>(metadata.size()));
  for_each_range(metadata.size(), kRecordsPerTask, cancellation, [&](const TaskRange& range) {
    ValueReader reader;
    std::string json = R"({"values":[)";
    for (std::size_t i = range.first; i < range.end; ++i) {
      reader.parse(metadata, i);
      for (const Path& path : paths_) {
        if (reader.find(path)) {
          reader.append_value(json);
        } else {
          json += "null";
        }
        json += ',';
      }
    }
    json.back() = ']';
    json += '}';
    std::size_t place = 0;
    for (const dom::element value : dom::array(documents[range.task].parse(json)["values"])) {
      cells[place % keys_.size()][range.first + place / keys_.size()] = cell_of(value);
      ++place;
    }
  });

  std::vector<Column> columns;
  columns.reserve(keys_.size());
  for (std::size_t key = 0; key < keys_.size(); ++key) {
    columns.push_back(typed_column(keys_[key], cells[key], cancellation));
  }
  return columns;
}

}  // namespace nearfield::collection
