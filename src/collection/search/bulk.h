// Allocates the arrays of a batch's results, and fills them on several threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "base/parallel.h"
#include "base/portable.h"
#include "collection/fields/arrays.h"
#include "nearfield/hit_table.h"

namespace nearfield::collection {

/// The items of one task of for_each_range.
struct TaskRange {
  std::size_t task;
  std::size_t first;
  std::size_t end;
};

/// Calls `body(range)` in parallel, for `count` items in ranges of `per_task`.
template <class Body>
void for_each_range(std::size_t count, std::size_t per_task, Cancellation& cancellation,
                    const Body& body) {
  const std::size_t tasks = ceil_div(count, per_task);
  parallel_for(tasks, std::min(tasks, thread_count()), cancellation,
               [&](std::size_t task, std::size_t /*worker*/) {
                 body(TaskRange{task, task * per_task, std::min(count, (task + 1) * per_task)});
               });
}

/// Copies texts, which may be scattered over much memory, into a column without nulls.
[[nodiscard]] Column text_column(std::span<const std::string_view> texts, Column::Type type,
                                 Cancellation& cancellation);

}  // namespace nearfield::collection
