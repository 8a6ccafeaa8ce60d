#pragma once

#include <cstddef>

namespace nearfield::platform {

/// Returns null if memory has run out. `alignment` is a power of two, at least a pointer's size.
[[nodiscard]] void* allocate_aligned(std::size_t size, std::size_t alignment) noexcept;
void free_aligned(void* memory) noexcept;

/// Asks for huge pages behind page-aligned memory, for fewer page faults and TLB misses. It is only
/// advice, which the system may ignore.
void advise_huge_pages(void* memory, std::size_t size) noexcept;

}  // namespace nearfield::platform
