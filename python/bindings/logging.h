// Carries the library's log lines to Python's logger "nearfield".
#pragma once

namespace nearfield::python {

/// Starts queueing log lines. They may come on any thread and under any lock, where taking the GIL
/// could deadlock. Called once, at import.
void queue_log_lines();

/// Hands the queued lines to the logger. Needs the GIL.
void flush_log_lines() noexcept;

}  // namespace nearfield::python
