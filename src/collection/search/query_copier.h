#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "collection/fields/field_store.h"

namespace nearfield::collection {

/// Places in a batch of queries.
using QueryNumbers = std::vector<std::size_t>;

/// Makes one batch of some queries of a batch that is on the host. Use it once, with std::visit.
/// The result is valid as long as both this object and the whole batch are.
class QueryCopier {
 public:
  QueryCopier(const QueryNumbers& numbers, Cancellation& cancellation)
      : numbers_(numbers), cancellation_(cancellation) {}

  FieldQueries operator()(const MatrixView& all);
  FieldQueries operator()(const SparseView& all);
  FieldQueries operator()(const MultiView& all);
  FieldQueries operator()(std::span<const std::string> all);

 private:
  /// Lists the elements of the chosen queries, and sets `offsets_` for that list.
  [[nodiscard]] QueryNumbers select_elements(std::span<const std::int64_t> offsets);

  const QueryNumbers& numbers_;
  Cancellation& cancellation_;
  std::vector<std::int64_t> offsets_{0};
  std::vector<std::uint32_t> indices_;
  std::vector<float> weights_;
  std::vector<std::string> texts_;
};

}  // namespace nearfield::collection
