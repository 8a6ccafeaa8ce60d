// Writes a codebook to a file's frame, and reads it back.
#pragma once

#include <memory>

#include "compute/row_table.h"
#include "store/frames.h"

namespace nearfield::index {

void write_codebook(store::FrameWriter& frames, const compute::Codebook& codebook);

/// Throws kStorageError unless the last codebook is a valid one for this format. That of a legacy
/// file has no stretch, and gets 1.
[[nodiscard]] std::shared_ptr<const compute::Codebook> read_codebook(
    const store::Changes& changes, const compute::RowFormat& format);

}  // namespace nearfield::index
