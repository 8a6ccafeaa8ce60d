// Moves a codebook to and from the tables of a file.
#pragma once

#include <memory>

#include "compute/row_table.h"
#include "store/tables.h"

namespace nearfield::index {

void write_codebook(store::Tables& tables, const compute::Codebook& codebook);

/// Throws kStorageError unless the tables have a sound one for this format.
[[nodiscard]] std::shared_ptr<const compute::Codebook> read_codebook(
    const store::Tables& tables, const compute::RowFormat& format);

}  // namespace nearfield::index
