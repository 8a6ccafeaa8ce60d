#include "collection/filter/columns.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <mutex>

#include "base/parallel.h"
#include "base/process.h"

namespace nearfield::collection {

std::vector<ChunkSpan> spans_of(std::size_t rows) {
  std::vector<ChunkSpan> spans;
  for (std::uint32_t first = 0; first < rows; first += spans.back().rows) {
    const auto left = static_cast<std::uint32_t>(rows - first);
    spans.push_back({first, left < Bitmap::kWordBits
                                ? left
                                : std::min(std::bit_floor(left), ColumnChunk::kMostRows)});
  }
  return spans;
}

void Columns::prepare_like(const Columns& other, const StringLog& metadata,
                           Cancellation& cancellation) {
  for (const auto& [path, old] : other.all()) {
    static_cast<void>(column(path, metadata, cancellation));
  }
}

std::map<Path, std::shared_ptr<const Columns::Chunks>> Columns::all() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return columns_;
}

// It evicts at random. If it took the least recently used, filters that cycle through one key too
// many would miss every time.
void Columns::keep(const Path& path, std::shared_ptr<const Chunks> column) {
  constexpr std::size_t kMostColumns = 1024;
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (columns_.size() == kMostColumns && !columns_.contains(path)) {
    columns_.erase(std::next(columns_.begin(), static_cast<int>(random_() % kMostColumns)));
  }
  columns_[path].swap(column);
}

std::size_t Columns::bytes() const {
  std::size_t bytes = 0;
  for (const auto& [path, chunks] : all()) {
    for (const auto& chunk : *chunks) {
      bytes += chunk->bytes();
    }
  }
  return bytes;
}

std::shared_ptr<const Columns::Chunks> Columns::column(const Path& path, const StringLog& metadata,
                                                       Cancellation& cancellation) {
  const std::vector<ChunkSpan> spans = spans_of(metadata.size());
  std::unique_lock lock(fork_safe_mutex(this));
  const auto found = columns_.find(path);
  const std::shared_ptr<const Chunks> known = found != columns_.end() ? found->second : nullptr;
  lock.unlock();
  auto made = std::make_shared<Chunks>();
  if (known) {
    const auto end =
        std::ranges::mismatch(*known, spans, {}, &ColumnChunk::rows, &ChunkSpan::rows).in1;
    made->assign(known->begin(), end);
  }
  const std::size_t kept = made->size();
  made->resize(spans.size());
  parallel_for(spans.size() - kept, thread_count(), cancellation,
               [&](std::size_t task, std::size_t /*worker*/) {
                 const auto [first, rows] = spans[kept + task];
                 (*made)[kept + task] = std::make_shared<ColumnChunk>(path, metadata, first, rows);
               });
  // A search of an old state must not replace the longer column of a newer one.
  if (kept < spans.size() &&
      (!known || kept == known->size() || spans[kept].rows > (*known)[kept]->rows())) {
    keep(path, made);
  }
  return made;
}

}  // namespace nearfield::collection
