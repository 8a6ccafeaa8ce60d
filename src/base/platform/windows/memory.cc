#include "base/platform/memory.h"

#include <malloc.h>

namespace nearfield::platform {

void* allocate_aligned(std::size_t size, std::size_t alignment) noexcept {
  return _aligned_malloc(size, alignment);
}

void free_aligned(void* memory) noexcept { _aligned_free(memory); }

// Windows has large pages only for privileged processes, and only at allocation.
void advise_huge_pages(void* /*memory*/, std::size_t /*size*/) noexcept {}

}  // namespace nearfield::platform
