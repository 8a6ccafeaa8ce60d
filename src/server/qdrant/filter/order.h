// Qdrant's `order_by`, for scroll and query.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "collection/filter/value.h"
#include "nearfield/collection.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

struct Schema;

struct OrderedRecord {
  Record record{};
  std::string order_value{};  ///< As JSON: a number, or a date's microseconds since 1970.
};

struct OrderedPageOptions {
  std::string where = "{}";
  std::size_t limit = 10;
  bool with_vectors = false;
  CallOptions call{};
  bool once_each = false;
};

/// It does not refer to the request.
class OrderBy {
 public:
  /// Reads a key, or {"key": ..., "direction": ..., "start_from": ...}.
  OrderBy(const Json& order_by, const Schema& schema);

  /// The first records in this order. A record comes once for each distinct number or date that it
  /// has at the key, or, with `once_each`, only for the first. The key's index, if it has one,
  /// chooses between integers, all numbers and dates.
  [[nodiscard]] std::vector<OrderedRecord> page(const Snapshot& snapshot,
                                                const OrderedPageOptions& options) const;

 private:
  /// The values of one type, and the test of a `where` that keeps those from `start_from_` on.
  struct Source {
    std::string key;
    std::string test;
  };
  struct Entry;

  [[nodiscard]] std::vector<Entry> first_entries(const Snapshot& snapshot, const Source& source,
                                                 const OrderedPageOptions& options) const;
  [[nodiscard]] bool is_before(const collection::Value& a, const collection::Value& b) const {
    return descending_ ? b < a : a < b;
  }

  bool descending_ = false;
  bool is_of_floats_ = false;  ///< This and the next follow from the key's index.
  bool is_of_integers_ = false;
  std::optional<collection::Value> start_from_;  ///< A number.
  std::vector<Source> sources_;
};

}  // namespace nearfield::server::qdrant
