#pragma once

namespace nearfield::platform {

/// Loads a shared library by its file name, from the system's usual folders, and returns the
/// address of one of its symbols. Returns null if either is missing. The library stays loaded.
[[nodiscard]] void* load_symbol(const char* library, const char* symbol) noexcept;

}  // namespace nearfield::platform
