#include "collection/search/bulk.h"

#include <cstdint>
#include <numeric>
#include <vector>

namespace nearfield::collection {

Column text_column(std::span<const std::string_view> texts, Column::Type type,
                   Cancellation& cancellation) {
  constexpr std::size_t kTextsPerTask = 2048;
  constexpr std::size_t kPrefetchDistance = 16;
  std::vector<std::size_t> starts(ceil_div(texts.size(), kTextsPerTask) + 1);
  for_each_range(texts.size(), kTextsPerTask, cancellation, [&](const TaskRange& range) {
    std::size_t bytes = 0;
    for (std::size_t i = range.first; i < range.end; ++i) {
      bytes += texts[i].size();
    }
    starts[range.task + 1] = bytes;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  Column column{.type = type,
                .size = texts.size(),
                .offsets = allocate_array<std::int64_t>(texts.size() + 1),
                .bytes = allocate_array<std::uint8_t>(starts.back())};
  std::int64_t* offsets = column.offsets.data();
  auto* characters = reinterpret_cast<char*>(column.bytes.data());
  offsets[0] = 0;
  for_each_range(texts.size(), kTextsPerTask, cancellation, [&](const TaskRange& range) {
    char* next = characters + starts[range.task];
    for (std::size_t i = range.first; i < range.end; ++i) {
      __builtin_prefetch(texts[std::min(i + kPrefetchDistance, range.end - 1)].data());
      next = std::ranges::copy(texts[i], next).out;
      offsets[i + 1] = next - characters;
    }
  });
  return column;
}

}  // namespace nearfield::collection
