#pragma once

#include <vector>

#include "collection/state/state.h"

namespace nearfield::collection {

/// As Collection::to_table.
[[nodiscard]] std::vector<Column> table_of_records(const State& state, const TableOptions& options);

}  // namespace nearfield::collection
