#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancellation.h"
#include "collection/filter/path.h"
#include "nearfield/records.h"

namespace nearfield::collection {

/// Takes some keys' values out of records' metadata. A key is written as in a filter. If it leads
/// through a list, or reaches several values, its value is the list of those.
class Projection {
 public:
  /// Throws kInvalidArgument for a key that repeats or is not UTF-8. `keys` must outlive it.
  explicit Projection(const Strings& keys);

  /// For each record, a JSON object with those of the keys that it has.
  [[nodiscard]] Column objects(std::span<const std::string_view> metadata,
                               Cancellation& cancellation) const;

  /// A column for each key.
  [[nodiscard]] std::vector<Column> columns(std::span<const std::string_view> metadata,
                                            Cancellation& cancellation) const;

 private:
  const Strings& keys_;
  std::vector<Path> paths_;
};

}  // namespace nearfield::collection
