// Fills the arrays of a batch's results on several threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "base/parallel.h"
#include "base/portable.h"
#include "collection/fields/arrays.h"
#include "nearfield/hit_table.h"

namespace nearfield::collection {

/// An array's elements as one column. The two share the memory.
template <class T>
[[nodiscard]] Array<T> as_one_column(const Array<T>& array) {
  return detail::Access::make<Array<T>>(detail::Access::memory(array), array.data(), array.size(),
                                        std::size_t{1}, array.location());
}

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

inline constexpr std::size_t kTextsPerTask = 2048;

/// Copies `text_of(i)`, for each i below `count`, into a column without nulls. The texts may be
/// scattered over much memory: the pass that measures them also brings them into the cache.
template <class TextOf>
[[nodiscard]] Column text_column(std::size_t count, Column::Type type, Cancellation& cancellation,
                                 const TextOf& text_of) {
  std::vector<std::size_t> starts(ceil_div(count, kTextsPerTask) + 1);
  for_each_range(count, kTextsPerTask, cancellation, [&](const TaskRange& range) {
    std::size_t bytes = 0;
    for (std::size_t i = range.first; i < range.end; ++i) {
      const std::string_view text = text_of(i);
      __builtin_prefetch(text.data());
      bytes += text.size();
    }
    starts[range.task + 1] = bytes;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  Column column{.type = type,
                .size = count,
                .offsets = allocate_array<std::int64_t>(count + 1),
                .bytes = allocate_array<std::uint8_t>(starts.back())};
  std::int64_t* offsets = column.offsets.data();
  auto* characters = reinterpret_cast<char*>(column.bytes.data());
  offsets[0] = 0;
  for_each_range(count, kTextsPerTask, cancellation, [&](const TaskRange& range) {
    char* next = characters + starts[range.task];
    for (std::size_t i = range.first; i < range.end; ++i) {
      next = std::ranges::copy(std::string_view(text_of(i)), next).out;
      offsets[i + 1] = next - characters;
    }
  });
  return column;
}

[[nodiscard]] inline Column text_column(std::span<const std::string_view> texts, Column::Type type,
                                        Cancellation& cancellation) {
  return text_column(texts.size(), type, cancellation, [&](std::size_t i) { return texts[i]; });
}

}  // namespace nearfield::collection
