#include "base/platform/library.h"

#include <dlfcn.h>

namespace nearfield::platform {

void* load_symbol(const char* library, const char* symbol) noexcept {
  void* loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return loaded != nullptr ? dlsym(loaded, symbol) : nullptr;
}

}  // namespace nearfield::platform
