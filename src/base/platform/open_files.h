#pragma once

#include <cstddef>

namespace nearfield::platform {

/// Raises the process's limit on open files and sockets to `wanted`, or as near as the system lets
/// it. Returns how many of those it may then have.
[[nodiscard]] std::size_t allow_open_files(std::size_t wanted) noexcept;

}  // namespace nearfield::platform
