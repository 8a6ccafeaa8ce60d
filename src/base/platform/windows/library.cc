#include "base/platform/library.h"

#include <windows.h>

namespace nearfield::platform {

void* load_symbol(const char* library, const char* symbol) noexcept {
  // The flag keeps the current folder out of the search.
  const HMODULE loaded = LoadLibraryExA(library, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  return loaded != nullptr ? reinterpret_cast<void*>(GetProcAddress(loaded, symbol)) : nullptr;
}

}  // namespace nearfield::platform
