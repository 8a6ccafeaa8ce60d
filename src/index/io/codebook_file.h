// Writes a codebook to a file's tables, and reads it back.
#pragma once

#include <memory>

#include "compute/row_table.h"
#include "store/tables.h"

namespace nearfield::index {

void write_codebook(store::Tables& tables, const compute::Codebook& codebook);

/// Throws kStorageError unless the tables have a valid codebook for this format.
[[nodiscard]] std::shared_ptr<const compute::Codebook> read_codebook(
    const store::Tables& tables, const compute::RowFormat& format);

}  // namespace nearfield::index
