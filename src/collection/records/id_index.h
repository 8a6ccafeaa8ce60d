#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/append_log.h"
#include "compute/ranking.h"

namespace nearfield::collection {

using compute::kNoRow;

/// A multi-version hash index: finds the last row with an id as of any moment, and says when a row
/// was deleted. One thread may add to it while others read, without a lock. Nothing is ever
/// removed.
class IdIndex {
 public:
  explicit IdIndex(std::size_t capacity);
  /// Copies `other` into a larger table.
  IdIndex(const IdIndex& other, std::size_t capacity);

  [[nodiscard]] std::size_t capacity() const noexcept { return previous_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Adds the rows of `ids` from `first` on, for which it must have the capacity.
  void add(const StringLog& ids, std::size_t first) noexcept;

  /// The last of the rows of `ids` that has `id`, or kNoRow. Rows that were added later are
  /// ignored.
  [[nodiscard]] std::uint32_t find(const StringLog& ids, std::string_view id) const noexcept;

  /// Prefetches the slot that a `find` of this id will read.
  void prefetch(std::string_view id) const noexcept;

  /// The last row before this one that has its id, or kNoRow.
  [[nodiscard]] std::uint32_t previous(std::uint32_t row) const noexcept { return previous_[row]; }

  /// Notes the position of `row` in the log of tombstones.
  void set_deleted(std::uint32_t row, std::uint32_t tombstone) noexcept {
    deleted_at_[row].store(tombstone + 1, std::memory_order_relaxed);
  }
  /// Whether `row` is among the first `tombstones`.
  [[nodiscard]] bool is_deleted(std::uint32_t row, std::size_t tombstones) const noexcept {
    const std::uint32_t until = deleted_at_[row].load(std::memory_order_relaxed);
    return until != 0 && until <= tombstones;
  }

 private:
  struct Place {
    std::size_t slot;
    std::uint32_t row;
  };

  [[nodiscard]] std::size_t home_of(std::uint32_t hash) const noexcept;
  [[nodiscard]] std::size_t after(std::size_t slot) const noexcept;
  [[nodiscard]] Place locate(const StringLog& ids, std::string_view id,
                             std::uint32_t hash) const noexcept;

  /// Open addressing. A slot holds an id's hash and one more than its last row, or is 0.
  std::vector<std::atomic<std::uint64_t>> slots_;
  std::vector<std::uint32_t> previous_;
  std::vector<std::atomic<std::uint32_t>> deleted_at_;  ///< One more than that position, or 0.
};

}  // namespace nearfield::collection
