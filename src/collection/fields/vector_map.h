#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "collection/records/record_store.h"

namespace nearfield::collection {

/// Which vectors of a VectorStore each row has: consecutive ones, in the order of the rows. While
/// every row has exactly one, it takes no memory. Copies share memory, as those of AppendLog do.
class VectorMap {
 public:
  /// If it `lists_starts`, `starts` may be called even while it is the identity.
  explicit VectorMap(bool lists_starts);

  [[nodiscard]] std::uint32_t rows() const noexcept { return rows_; }
  [[nodiscard]] std::uint32_t vectors() const noexcept { return start(rows_); }
  /// Whether row i has vector i, and no other.
  [[nodiscard]] bool is_identity() const noexcept { return runs_ == 0; }

  /// The row's first vector. `row` may be one past the last.
  [[nodiscard]] std::uint32_t start(std::uint32_t row) const noexcept {
    return is_identity() ? row : starts_.span()[row];
  }
  [[nodiscard]] std::uint32_t count(std::uint32_t row) const noexcept {
    return start(row + 1) - start(row);
  }
  /// `start` of each row, and of one more.
  [[nodiscard]] std::span<const std::uint32_t> starts() const noexcept { return starts_.span(); }
  [[nodiscard]] std::uint32_t row_of(std::uint32_t vector) const noexcept;
  /// The vectors of some rows, in their order.
  [[nodiscard]] std::vector<std::uint32_t> vectors_of(std::span<const std::uint32_t> rows) const;
  [[nodiscard]] Bitmap vectors_of(const Bitmap& rows) const;

  /// Adds rows with `count` vectors each, until there are `rows`.
  void extend(std::uint32_t rows, std::uint32_t count);
  /// Gives `row` so many vectors, and none to the rows between the last one and it.
  void put(std::uint32_t row, std::uint32_t count) {
    extend(row, 0);
    extend(row + 1, count);
  }

  /// Writes a counts frame for the rows from `first` on, unless each has one vector.
  void save(store::FrameWriter& frames, std::uint32_t first) const;
  /// Adds rows as the counts frames say, until there are `rows`. None may have more than `most`
  /// vectors, and there must then be `vectors` in all.
  void load(const store::Changes& changes, std::uint32_t rows, std::size_t most,
            std::size_t vectors);

  [[nodiscard]] std::size_t bytes() const noexcept { return starts_.bytes(); }
  [[nodiscard]] std::uint64_t file_bytes() const noexcept { return runs_ * sizeof(Run); }

 private:
  /// An entry of a counts frame: consecutive rows that have `count` vectors each, which is not 1.
  struct Run {
    std::uint32_t first;
    std::uint32_t rows;
    std::uint32_t count;
  };

  std::uint32_t rows_ = 0;
  std::size_t runs_ = 0;
  AppendLog<std::uint32_t> starts_;  ///< Empty until it is needed.
};

}  // namespace nearfield::collection
