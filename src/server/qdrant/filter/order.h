// Qdrant's `order_by`, for scroll and query.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nearfield/collection.h"
#include "server/qdrant/filter/key_path.h"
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
};

/// It does not refer to the request.
class OrderBy {
 public:
  /// Reads a key, or {"key": ..., "direction": ..., "start_from": ...}.
  OrderBy(const Json& order_by, const Schema& schema);

  /// The first records in this order. Those without a number or a date at the key are left out.
  [[nodiscard]] std::vector<OrderedRecord> page(const Collection& collection,
                                                const OrderedPageOptions& options) const;

 private:
  KeyPath key_;
  bool descending_ = false;
  std::optional<std::string> start_from_;
};

}  // namespace nearfield::server::qdrant
