#pragma once

#include <string_view>

#include "nearfield/log.h"

namespace nearfield {

/// Passes a line to the log sink. Exceptions from the sink are ignored.
void write_log(LogLevel level, std::string_view line) noexcept;

}  // namespace nearfield
