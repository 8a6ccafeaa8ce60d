#pragma once

#include <string_view>

#include "nearfield/log.h"

namespace nearfield {

/// Hands a line to the sink, and ignores what that throws.
void write_log(LogLevel level, std::string_view line) noexcept;

}  // namespace nearfield
