// Carries the library's log lines to Python's logger "nearfield".
#pragma once

namespace nearfield::python {

/// Called once, at import. Lines may come on any thread and under any lock, so they are only
/// queued.
void queue_log_lines();

/// Hands the queued lines to the logger. Needs the GIL.
void flush_log_lines() noexcept;

}  // namespace nearfield::python
