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

void Columns::prepare_like(const Columns& other, const MetadataLog& log,
                           Cancellation& cancellation) {
  for (const auto& [subject, old] : other.all()) {
    static_cast<void>(column(subject, log, cancellation));
  }
}

void Columns::truncate(std::size_t rows) {
  for (const auto& [subject, entry] : all()) {
    std::size_t covered = 0;
    const auto end = std::ranges::find_if(
        *entry.chunks, [&](const auto& chunk) { return (covered += chunk->rows()) > rows; });
    keep(subject, std::make_shared<Chunks>(entry.chunks->begin(), end));
  }
}

std::map<Subject, Columns::Entry> Columns::all() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return columns_;
}

Columns::Entry Columns::find(const Subject& subject) const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  const auto found = columns_.find(subject);
  return found != columns_.end() ? found->second : Entry();
}

// It evicts at random. If it took the least recently used, filters that cycle through one key too
// many would miss every time.
void Columns::keep(const Subject& subject, std::shared_ptr<const Chunks> column) {
  constexpr std::size_t kMostColumns = 1024;
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (columns_.size() == kMostColumns && !columns_.contains(subject)) {
    columns_.erase(std::next(columns_.begin(), static_cast<int>(random_() % kMostColumns)));
  }
  columns_[subject].chunks.swap(column);
}

std::size_t Columns::bytes() const {
  std::size_t bytes = 0;
  for (const auto& [subject, entry] : all()) {
    bytes += entry.ordinals ? entry.ordinals->bytes() : 0;
    for (const auto& chunk : *entry.chunks) {
      bytes += chunk->bytes();
    }
  }
  return bytes;
}

std::shared_ptr<const Ordinals> Columns::ordinals(const Subject& subject, Chunks chunks,
                                                  Cancellation& cancellation) {
  std::shared_ptr<const Ordinals> known = find(subject).ordinals;
  if (known && known->chunks() == chunks) {
    return known;
  }
  auto made = std::make_shared<const Ordinals>(std::move(chunks), known.get(), cancellation);
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (const auto found = columns_.find(subject); found != columns_.end()) {
    found->second.ordinals = made;
  }
  return made;
}

std::shared_ptr<const Chunks> Columns::column(const Subject& subject, const MetadataLog& log,
                                              Cancellation& cancellation) {
  const std::vector<ChunkSpan> spans = spans_of(log.size());
  const std::shared_ptr<const Chunks> known = find(subject).chunks;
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
                 (*made)[kept + task] = std::make_shared<ColumnChunk>(subject, log, first, rows);
               });
  // A search of an old state must not replace the longer column of a newer one.
  if (kept < spans.size() &&
      (!known || kept == known->size() || spans[kept].rows > (*known)[kept]->rows())) {
    keep(subject, made);
  }
  return made;
}

}  // namespace nearfield::collection
