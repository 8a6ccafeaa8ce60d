#include "collection/filter/columns.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <mutex>
#include <span>

#include "base/parallel.h"
#include "base/process.h"

namespace nearfield::collection {
namespace {

struct Span {
  std::uint32_t first;
  std::uint32_t rows;
};

/// Splits the rows into chunks: full ones, then halves, quarters and so on, as in the binary form
/// of `rows`, and last those that do not fill a word. As rows are added most chunks stay as they
/// are, so a row's metadata is parsed about ten times at most.
std::vector<Span> spans_of(std::size_t rows) {
  std::vector<Span> spans;
  for (std::uint32_t first = 0; first < rows; first += spans.back().rows) {
    const auto left = static_cast<std::uint32_t>(rows - first);
    spans.push_back({first, left < Bitmap::kWordBits
                                ? left
                                : std::min(std::bit_floor(left), ColumnChunk::kMostRows)});
  }
  return spans;
}

}  // namespace

/// Holds the columns that a condition names, and evaluates it one chunk at a time.
class Columns::Evaluator {
 public:
  template <class Fetch>
  void fetch(const Condition& condition, const Fetch& column_of) {
    if (condition.kind == Condition::Kind::kTest && !columns_.contains(condition.test.path)) {
      columns_[condition.test.path] = column_of(condition.test.path);
    }
    for (const Condition& part : condition.parts) {
      fetch(part, column_of);
    }
  }

  [[nodiscard]] Bitmap evaluate(const Condition& condition, std::size_t chunk,
                                std::uint32_t rows) const {
    if (condition.kind == Condition::Kind::kTest) {
      return (*columns_.at(condition.test.path))[chunk]->matching(condition.test);
    }
    if (condition.parts.empty()) {
      return {rows, true};
    }
    Bitmap passing = evaluate(condition.parts.front(), chunk, rows);
    for (const Condition& part : std::span(condition.parts).subspan(1)) {
      if (condition.kind == Condition::Kind::kAll) {
        passing.intersect(evaluate(part, chunk, rows));
      } else {
        passing.unite(evaluate(part, chunk, rows));
      }
    }
    if (condition.kind == Condition::Kind::kNone) {
      passing.flip();
    }
    return passing;
  }

 private:
  std::map<Path, std::shared_ptr<const Column>> columns_;
};

void Columns::narrow(Bitmap& rows, const Condition& condition, const StringLog& metadata,
                     Cancellation& cancellation) {
  Evaluator evaluator;
  evaluator.fetch(condition,
                  [&](const Path& path) { return column(path, metadata, cancellation); });
  const std::vector<Span> spans = spans_of(metadata.size());
  const std::size_t workers = std::min(thread_count(), 1 + metadata.size() / (1U << 18));
  std::vector<Bitmap> passing(spans.size());
  parallel_for(spans.size(), workers, cancellation, [&](std::size_t chunk, std::size_t /*worker*/) {
    passing[chunk] = evaluator.evaluate(condition, chunk, spans[chunk].rows);
  });
  for (std::size_t chunk = 0; chunk < spans.size(); ++chunk) {
    rows.intersect(passing[chunk], spans[chunk].first);
  }
}

void Columns::prepare_like(const Columns& other, const StringLog& metadata,
                           Cancellation& cancellation) {
  for (const auto& [path, old] : other.all()) {
    static_cast<void>(column(path, metadata, cancellation));
  }
}

std::map<Path, std::shared_ptr<const Columns::Column>> Columns::all() const {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return columns_;
}

// It evicts at random. If it took the least recently used, filters that cycle through one key too
// many would miss every time.
void Columns::keep(const Path& path, std::shared_ptr<const Column> column) {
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

std::shared_ptr<const Columns::Column> Columns::column(const Path& path, const StringLog& metadata,
                                                       Cancellation& cancellation) {
  const std::vector<Span> spans = spans_of(metadata.size());
  std::unique_lock lock(fork_safe_mutex(this));
  const auto found = columns_.find(path);
  const std::shared_ptr<const Column> known = found != columns_.end() ? found->second : nullptr;
  lock.unlock();
  auto made = std::make_shared<Column>();
  if (known) {
    const auto end = std::ranges::mismatch(*known, spans, {}, &ColumnChunk::rows, &Span::rows).in1;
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
