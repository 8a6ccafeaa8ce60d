// A collection's properties: their limits, and their frame in the file.
#pragma once

#include <cstdint>

#include "nearfield/records.h"
#include "store/frames.h"

namespace nearfield::collection {

/// Throws kInvalidArgument, naming the property, for a bad name or value, or if they are too large.
void check_properties(const Properties& properties);

/// The size of their frame's payload.
[[nodiscard]] std::uint64_t file_bytes_of(const Properties& properties) noexcept;

void write_properties(store::FrameWriter& frames, const Properties& properties);

/// Reads the last properties frame. Throws kStorageError for any that a write would refuse.
[[nodiscard]] Properties read_properties(const store::Changes& changes);

}  // namespace nearfield::collection
