#pragma once

#include <span>
#include <string_view>

#include "compute/device.h"

namespace nearfield::runtime {

struct Backend {
  std::string_view name;
  compute::Discovery (*discover)();  ///< Null if the back end is not built.
};

/// Every back end that `device` can name, the preferred first and the CPU last.
[[nodiscard]] std::span<const Backend> known_backends() noexcept;

/// Opens and closes a named range on this thread's timeline, for profilers (NVTX).
void begin_range(const char* name) noexcept;
void end_range() noexcept;

}  // namespace nearfield::runtime
