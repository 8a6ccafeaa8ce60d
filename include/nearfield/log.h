#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace nearfield {

enum class LogLevel : std::uint8_t {
  kInfo,     ///< Rows moved between a GPU and the host, or a GPU is back in use.
  kWarning,  ///< A GPU failed or was disabled, or the rows are too similar to compress.
};

/// Receives log lines, on any thread and in the middle of a call. A sink must not call nearfield.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;

/// Sets where log lines go, for the whole process. Without a sink they are dropped.
void set_log_sink(LogSink sink);

}  // namespace nearfield
