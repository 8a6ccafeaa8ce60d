#pragma once

#include <cstddef>
#include <functional>

#include "base/cancellation.h"

namespace nearfield {

/// The cores that this process may use, by its affinity and its container's quota.
[[nodiscard]] std::size_t available_cores();

/// The most threads that one parallel_for uses.
[[nodiscard]] std::size_t thread_count();

/// 0 means available_cores().
void set_thread_count(std::size_t threads);

/// A *modest* thread leaves room for others: its thread_count() is halved, and it gives a GPU small
/// steps.
void set_modest(bool modest) noexcept;
[[nodiscard]] bool is_modest() noexcept;

/// Calls `body(task, worker)` for each task in [0, tasks), on the calling thread and on up to
/// `workers - 1` threads of the process's pool. Tasks start in order. `worker` is below `workers`,
/// and no two tasks run at once with the same one, so it can index scratch.
///
/// The calling thread checks `cancellation` between tasks: keep them to milliseconds. After the
/// first exception no task starts, and it is rethrown once the running ones have ended. May be
/// called from many threads at once, and after fork.
void parallel_for(std::size_t tasks, std::size_t workers, Cancellation& cancellation,
                  const std::function<void(std::size_t task, std::size_t worker)>& body);

}  // namespace nearfield
