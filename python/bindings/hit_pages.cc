#include "hit_pages.h"

#include <algorithm>
#include <cstdint>

#include "base/parallel.h"

namespace nearfield::python {
namespace {

/// A page ends when it has this many hits, or this much metadata.
constexpr std::size_t kPageHits = 128;
constexpr std::int64_t kPageBytes = std::int64_t{16} << 10;

/// The texts from `first` up to `end`, end to end.
std::string_view texts_of(const Column& column, std::size_t first, std::size_t end) {
  const std::int64_t* offsets = column.offsets.data();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the texts are adjacent.
  return {column.text(first).data(), static_cast<std::size_t>(offsets[end] - offsets[first])};
}

}  // namespace

HitPage::HitPage(const HitTable& table, std::size_t first, std::size_t end)
    : ids_(texts_of(table.ids, first, end)), metadata_(texts_of(table.metadata, first, end)) {
  const std::int64_t* ids = table.ids.offsets.data();
  const std::int64_t* metadata = table.metadata.offsets.data();
  entries_.reserve(end - first + 1);
  for (std::size_t hit = first; hit <= end; ++hit) {
    entries_.push_back(
        {.page = this,
         .id_start = static_cast<std::uint32_t>(ids[hit] - ids[first]),
         .metadata_start = static_cast<std::uint32_t>(metadata[hit] - metadata[first]),
         .score = hit < end ? table.scores.data()[hit] : 0});
  }
}

std::vector<HitPage::Reference> HitPage::copy(const HitTable& table) {
  const std::size_t hits = table.ids.size;
  const std::int64_t* offsets = table.metadata.offsets.data();
  std::vector<std::size_t> starts{0};
  while (starts.back() < hits) {
    const std::size_t first = starts.back();
    const std::int64_t* last = offsets + std::min(first + kPageHits, hits);
    starts.push_back(std::lower_bound(offsets + first, last, offsets[first] + kPageBytes) -
                     offsets);
  }

  constexpr std::size_t kPagesPerThread = 16;
  std::vector<Reference> pages(starts.size() - 1);
  Cancellation never;
  parallel_for(pages.size(), std::min(thread_count(), pages.size() / kPagesPerThread + 1), never,
               [&](std::size_t page, std::size_t /*worker*/) {
                 pages[page] = Reference(new HitPage(table, starts[page], starts[page + 1]));
               });
  return pages;
}

}  // namespace nearfield::python
