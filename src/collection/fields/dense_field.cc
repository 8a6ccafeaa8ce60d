#include "collection/fields/dense_field.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "base/process.h"
#include "collection/fields/arrays.h"

namespace nearfield::collection {
namespace {

/// Lists of rows, as the numbers of their vectors.
class VectorLists {
 public:
  /// Returns lists that last as long as both this and `lists`.
  [[nodiscard]] RowLists translate(const RowLists& lists, const VectorMap& map) {
    if (map.is_identity()) {
      return lists;
    }
    offsets_ = {0};
    for (std::size_t list = 0; list + 1 < lists.offsets.size(); ++list) {
      for (std::int64_t i = lists.offsets[list]; i < lists.offsets[list + 1]; ++i) {
        if (const auto row = static_cast<std::uint32_t>(lists.rows[i]); map.count(row) > 0) {
          vectors_.push_back(map.start(row));
        }
      }
      offsets_.push_back(std::ssize(vectors_));
    }
    return {offsets_, vectors_, lists.list_numbers};
  }

 private:
  std::vector<std::int64_t> offsets_;
  std::vector<std::int64_t> vectors_;
};

/// The `allow` of a search for so many queries. It views the lists, and `numbers`, which it fills.
RowFilter as_allow(const RowLists& lists, std::size_t queries,
                   std::vector<std::uint32_t>& numbers) {
  numbers.assign(lists.list_numbers.begin(), lists.list_numbers.end());
  if (numbers.empty()) {
    numbers.resize(queries);
    if (lists.offsets.size() > 2) {
      std::iota(numbers.begin(), numbers.end(), 0);
    }
  }
  return detail::Access::shared_lists(lists.offsets, lists.rows, numbers);
}

RowFilter as_exclude(const RowLists& lists, std::size_t queries) {
  if (!lists.list_numbers.empty()) {
    return detail::Access::shared_lists(lists.offsets, lists.rows, lists.list_numbers);
  }
  return lists.offsets.size() == queries + 1 ? RowFilter::ragged(lists.offsets, lists.rows)
                                             : RowFilter::rows(MatrixView::of(lists.of(0)));
}

void save_embedded_rows(store::FrameWriter& frames, std::span<const std::uint32_t> rows) {
  if (!rows.empty()) {
    frames.add(store::FrameType::kEmbedded, std::as_bytes(rows));
  }
}

}  // namespace

/// Keeps the bitmap of vectors for each bitmap of rows that is still in use, so that a repeated
/// filter is translated, and uploaded to a GPU, only once. Thread-safe.
class DenseField::BitmapCache {
 public:
  [[nodiscard]] std::shared_ptr<const Bitmap> vectors_of(const std::shared_ptr<const Bitmap>& rows,
                                                         const VectorMap& map) {
    std::unique_lock lock(fork_safe_mutex(this));
    for (const Entry& entry : entries_) {
      if (entry.address == rows.get() && !entry.rows.expired()) {
        return entry.vectors;
      }
    }
    lock.unlock();
    auto vectors = std::make_shared<const Bitmap>(map.vectors_of(*rows));
    std::vector<Entry> kept{{rows.get(), rows, vectors}};
    lock.lock();
    std::ranges::copy_if(entries_, std::back_inserter(kept),
                         [](const Entry& entry) { return !entry.rows.expired(); });
    entries_.swap(kept);
    lock.unlock();  // Before the expired bitmaps are freed.
    return vectors;
  }

  [[nodiscard]] std::size_t bytes(bool on_host) const {
    std::unique_lock lock(fork_safe_mutex(this));
    const std::vector<Entry> entries = entries_;
    lock.unlock();
    std::size_t total = 0;
    for (const Entry& entry : entries) {
      total += entry.vectors->bytes(on_host);
    }
    return total;
  }

 private:
  struct Entry {
    const Bitmap* address;
    std::weak_ptr<const Bitmap> rows;
    std::shared_ptr<const Bitmap> vectors;
  };

  std::vector<Entry> entries_;
};

DenseField::DenseField(index::VectorStore empty)
    : VectorField(std::move(empty), 1), bitmaps_(std::make_shared<BitmapCache>()) {}

bool DenseField::is_embedded(std::uint32_t row) const noexcept {
  return std::ranges::binary_search(embedded_.span(), row);
}

void DenseField::append(const Values& values, std::span<const std::uint32_t> rows,
                        const Task& task) {
  append_vectors(std::get<MatrixView>(values), task);
  for (const std::uint32_t row : rows) {
    map_.put(row, 1);
  }
}

void DenseField::append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                               std::uint32_t first, const Task& task) {
  VectorField::append_copies(source, from, first, task);
  for (std::uint32_t i = 0; i < from.size(); ++i) {
    if (static_cast<const DenseField&>(source).is_embedded(from[i])) {
      mark_as_embedded(first + i);
    }
  }
}

void DenseField::save(store::FrameWriter& frames, const FieldStore* saved, const Task& task) {
  VectorField::save(frames, saved, task);
  const auto* old = static_cast<const DenseField*>(saved);
  save_embedded_rows(frames, embedded_.span().subspan(old != nullptr ? old->embedded_.size() : 0));
}

void DenseField::save_kept(store::FrameWriter& frames, const Bitmap& kept,
                           const RecordStore& records, const Task& task) const {
  const std::vector<std::uint32_t> rows = kept.list();
  if (store_.has_provisional_codebook()) {  // It could give away the others, so train another.
    compacted(rows, records, task)->save(frames, nullptr, task);
    return;
  }
  VectorField::save_kept(frames, kept, records, task);
  std::vector<std::uint32_t> embedded;
  for (std::uint32_t i = 0; i < rows.size(); ++i) {
    if (is_embedded(rows[i])) {
      embedded.push_back(i);
    }
  }
  save_embedded_rows(frames, embedded);
}

void DenseField::load_rows(const store::Changes& changes, std::uint32_t rows, bool links,
                           const Task& task) {
  std::uint32_t least = map_.rows();
  VectorField::load_rows(changes, rows, links, task);
  for (store::Payload payload = changes.read(store::FrameType::kEmbedded); !payload.at_end();) {
    const std::uint32_t row = changes.readers_row(payload.read<std::uint32_t>());
    if (row < least || row >= rows || !has(row)) {
      changes.fail_as_damaged("its list of embedded rows does not agree with its vectors");
    }
    mark_as_embedded(row);
    least = row + 1;
  }
}

Neighbors DenseField::search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                             const SearchOptions& options) const {
  const auto* matrix = std::get_if<MatrixView>(&queries);
  if (std::holds_alternative<std::span<const std::string>>(queries)) {
    refuse("a Dense field is searched with vectors, and no model makes its vectors from text; ",
           "pass a vector, or name a Text field");
  }
  if (matrix == nullptr) {
    refuse("a Dense field is searched with one vector for each query");
  }
  const index::VectorStore store = store_for(*matrix);
  SearchOptions own = options;
  VectorLists among;
  VectorLists excluded;
  std::vector<std::uint32_t> list_numbers;
  if (scope.among) {
    own.allow = as_allow(among.translate(*scope.among, map_), matrix->rows, list_numbers);
  }
  if (scope.excluded) {
    own.exclude = as_exclude(excluded.translate(*scope.excluded, map_), matrix->rows);
  }
  if (map_.is_identity()) {
    return store.search(*matrix, k, own, scope.allowed.get());
  }
  const auto allowed = scope.allowed ? bitmaps_->vectors_of(scope.allowed, map_) : nullptr;
  return store.renumbered(store.search(*matrix, k, own, allowed.get()), options,
                          [&](std::uint32_t vector) { return map_.row_of(vector); });
}

Array<float> DenseField::gather(std::span<const std::int64_t> rows) const {
  const GatherOptions on_host{.output = Output::kHost};
  if (map_.is_identity() && !rows.empty()) {
    return store_.corpus().gather(MatrixView::of(rows), on_host);
  }
  const std::vector<std::uint32_t> wanted(rows.begin(), rows.end());
  const Array<float> found =
      store_.corpus().gather(MatrixView::of(map_.vectors_of(wanted)), on_host);
  const Array<float> all = allocate_array<float>(rows.size(), store_.dim() ? found.cols() : 0);
  std::ranges::fill(all.span(), std::numeric_limits<float>::quiet_NaN());
  for (std::size_t i = 0, next = 0; i < wanted.size(); ++i) {
    if (has(wanted[i])) {
      std::ranges::copy(found.row(next++), all.row(i).begin());
    }
  }
  return all;
}

std::vector<std::optional<StoredVector>> DenseField::read(
    std::span<const std::uint32_t> rows) const {
  std::vector<std::optional<StoredVector>> values(rows.size());
  const std::vector<std::uint32_t> vectors = map_.vectors_of(rows);
  const Array<float> found =
      store_.corpus().gather(MatrixView::of(vectors), {.output = Output::kHost});
  for (std::size_t i = 0, next = 0; i < rows.size(); ++i) {
    if (has(rows[i])) {
      const std::span vector = found.row(next++);
      if (store_.corpus().metric() == Metric::kHamming) {
        values[i] = std::vector<std::uint8_t>(vector.begin(), vector.end());
      } else {
        values[i] = std::vector<float>(vector.begin(), vector.end());
      }
    }
  }
  return values;
}

std::size_t DenseField::bytes(bool on_host) const {
  return VectorField::bytes(on_host) + bitmaps_->bytes(on_host) + (on_host ? embedded_.bytes() : 0);
}

}  // namespace nearfield::collection
