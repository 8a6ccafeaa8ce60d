#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "index/segment/shard.h"

namespace nearfield::index {

/// A set of rows, one bit each, in the layout that kernels take as a mask. A collection's filter
/// produces one, and the same object reaches the kernel. Its const methods are thread-safe.
class Bitmap {
 public:
  static constexpr std::uint32_t kWordBits = 32;

  [[nodiscard]] static std::size_t words_for(std::size_t rows) noexcept {
    return ceil_div<std::size_t>(rows, kWordBits);
  }

  Bitmap() = default;
  /// Has all of `rows` rows if `is_full`, and else none of them.
  Bitmap(std::uint32_t rows, bool is_full) { resize(rows, is_full); }
  /// Takes a bit for each of `rows` rows. Spare bits in the last word are ignored.
  Bitmap(std::uint32_t rows, std::vector<std::uint32_t> words);
  Bitmap(const Bitmap& other) : words_(other.words_), rows_(other.rows_) {}
  Bitmap(Bitmap&&) = default;
  Bitmap& operator=(Bitmap&&) = default;

  /// How many rows it has a bit for.
  [[nodiscard]] std::uint32_t rows() const noexcept { return rows_; }
  [[nodiscard]] std::span<const std::uint32_t> words() const noexcept { return words_; }

  [[nodiscard]] bool contains(std::uint32_t row) const noexcept {
    return (words_[row / kWordBits] >> (row % kWordBits) & 1U) != 0;
  }
  /// How many rows are in the set. They are counted once.
  [[nodiscard]] std::size_t count() const;
  /// The rows in the set, ascending.
  [[nodiscard]] std::vector<std::uint32_t> list() const;

  /// Adds bits until there are `rows`. The new rows are in the set if `are_members`.
  void resize(std::uint32_t rows, bool are_members);
  void insert(std::span<const std::uint32_t> members);
  void erase(std::span<const std::uint32_t> members);
  /// For each i in turn, puts `targets[i]` into the set if `values` contains i, and else takes it
  /// out.
  void scatter(std::span<const std::uint32_t> targets, const Bitmap& values);
  void flip();
  /// Drops the rows that `other` lacks. Its bits start at `first_row`, a multiple of kWordBits, and
  /// end at another such multiple or with the last row.
  void intersect(const Bitmap& other, std::uint32_t first_row = 0);
  /// Adds the rows of `other`, which has as many bits.
  void unite(const Bitmap& other);

  /// The bits of one shard's rows, by their local numbers.
  [[nodiscard]] Bitmap select(const RowMap& shard) const;
  /// As `select`, but the result is kept for the next search of that shard.
  [[nodiscard]] const Bitmap& for_shard(const RowMap& shard) const;
  /// The words where `device` can read them. The first call for a GPU uploads them, and waits.
  [[nodiscard]] compute::Buffer on(compute::Device& device) const;

  /// The memory of the bitmap and of what it keeps: on the host or, if not `on_host`, on GPUs.
  [[nodiscard]] std::size_t bytes(bool on_host) const;

 private:
  /// Ends each change: clears the spare bits, and drops what was derived from the old ones.
  void changed() noexcept;

  std::vector<std::uint32_t> words_;
  std::uint32_t rows_ = 0;

  /// Derived from the words on first use. Guarded by fork_safe_mutex(this).
  mutable std::optional<std::size_t> count_;
  mutable std::vector<std::pair<RowMap, std::shared_ptr<const Bitmap>>> shards_;
  mutable std::vector<std::pair<const compute::Device*, compute::Buffer>> uploads_;
};

}  // namespace nearfield::index
