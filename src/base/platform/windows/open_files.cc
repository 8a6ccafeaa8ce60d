#include "base/platform/open_files.h"

namespace nearfield::platform {

// A process may have millions of handles.
std::size_t allow_open_files(std::size_t wanted) noexcept { return wanted; }

}  // namespace nearfield::platform
