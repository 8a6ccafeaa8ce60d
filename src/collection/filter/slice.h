#pragma once

#include <cstdint>
#include <string_view>

namespace nearfield::collection {

/// The hash by which `$slice` shares out ids. It never changes, and is Qdrant's: SipHash-2-4 with a
/// key of zeros, of an unsigned integer's 8 bytes in little-endian order, a UUID's 16 bytes, or any
/// other id's text.
[[nodiscard]] std::uint64_t slice_hash(std::string_view id);

}  // namespace nearfield::collection
