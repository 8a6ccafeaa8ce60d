#include "base/platform/memory.h"

#include <sys/mman.h>

#include <cstdlib>

namespace nearfield::platform {

void* allocate_aligned(std::size_t size, std::size_t alignment) noexcept {
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void free_aligned(void* memory) noexcept { std::free(memory); }

void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t size) noexcept {
#if defined(MADV_HUGEPAGE)
  madvise(memory, size, MADV_HUGEPAGE);
#endif
}

}  // namespace nearfield::platform
