// An analysis as a table with a row for each verb, in the buffers that Arrow's arrays have.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "nearfield/matrix_view.h"
#include "nearfield/semantics/analysis.h"

namespace nearfield::semantics {

/// Returns the buffers by name. Each is a matrix of one row that owns its memory. A list has
/// "NAME.offsets", and its items "NAME.FIELD". Strings have "NAME.offsets" and "NAME.bytes", and if
/// they have few distinct values, "NAME.indices" into those.
[[nodiscard]] std::map<std::string, MatrixView> columns_of(const Analysis& analysis,
                                                           std::size_t first_number);

}  // namespace nearfield::semantics
