#pragma once

#include "collection/state/state.h"

namespace nearfield::collection {

/// The rows of the records that Collection::records gives, in their order.
[[nodiscard]] RowList page_of_rows(const State& state, const RecordsOptions& options);

}  // namespace nearfield::collection
