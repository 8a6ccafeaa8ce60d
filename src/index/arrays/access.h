// The private side of the public classes.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "nearfield/corpus.h"
#include "runtime/call.h"

namespace nearfield::detail {

/// Keeps an Array's memory alive, and tracks its last writer and its readers. Thread-safe.
class ArrayMemory {
 public:
  explicit ArrayMemory(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}

  /// Orders `call`, which will write the memory, after its last writer and its readers.
  void begin_write(runtime::Call& call) const;
  void end_write(compute::EventPtr written);
  [[nodiscard]] compute::EventPtr written() const;

  /// Orders a reader's stream after the last writer.
  void order_before(Stream stream) const;
  /// Blocks until the memory is written, for a reader whose stream is unknown. A call that
  /// overwrites the memory later then waits for all streams.
  void ready_for_any_stream(Location location) const;

  /// Copies `view`, which is in this memory, on `stream`. Returns the copy and its address.
  [[nodiscard]] std::pair<std::shared_ptr<ArrayMemory>, void*> copy(const MatrixView& view,
                                                                    Stream stream) const;

 private:
  std::shared_ptr<const void> owner_;
  mutable std::mutex mutex_;
  compute::EventPtr written_;
  mutable std::optional<Stream> reader_;
  mutable bool has_other_readers_ = false;
};

/// Reaches the private members of the classes that name it as a friend.
struct Access {
  using FilterKind = RowFilter::Kind;

  /// Calls a private constructor.
  template <class T, class... Args>
  [[nodiscard]] static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }

  template <class T>
  [[nodiscard]] static const std::shared_ptr<ArrayMemory>& memory(const Array<T>& array) {
    return array.memory_;
  }
  [[nodiscard]] static const CorpusImpl& impl(const Corpus& corpus) { return *corpus.impl_; }

  [[nodiscard]] static FilterKind kind(const RowFilter& filter) { return filter.kind_; }
  [[nodiscard]] static bool is_per_query(const RowFilter& filter) {
    return filter.kind_ == FilterKind::kPerQuery || filter.kind_ == FilterKind::kRagged;
  }
  [[nodiscard]] static const MatrixView& view(const RowFilter& filter) { return filter.view_; }
  [[nodiscard]] static std::span<const std::int64_t> offsets(const RowFilter& filter) {
    return filter.offsets_;
  }
  /// A ragged filter whose queries share lists: query i has the list `list_numbers[i]`.
  [[nodiscard]] static RowFilter shared_lists(std::span<const std::int64_t> offsets,
                                              std::span<const std::int64_t> rows,
                                              std::span<const std::uint32_t> list_numbers) {
    RowFilter filter = RowFilter::ragged(offsets, rows);
    filter.list_numbers_ = list_numbers;
    return filter;
  }
  /// Empty unless the filter's queries share lists.
  [[nodiscard]] static std::span<const std::uint32_t> list_numbers(const RowFilter& filter) {
    return filter.list_numbers_;
  }
  /// Null unless the filter is a RowSet.
  [[nodiscard]] static RowSetImpl* set(const RowFilter& filter) {
    return filter.set_ ? filter.set_->impl_.get() : nullptr;
  }
};

}  // namespace nearfield::detail
