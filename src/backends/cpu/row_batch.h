#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/tasks.h"
#include "compute/row_table.h"

namespace nearfield::cpu {

inline constexpr std::size_t kCacheLine = 64;

/// A core reads memory 1.5 times as fast from this many distant places at once as from one.
inline constexpr std::size_t kStreams = 4;

/// Rows by address. Kernels take these, and so know nothing of blocks, masks and lists.
struct RowBatch {
  static constexpr std::size_t kCapacity = 512;

  std::size_t size = 0;
  std::array<const std::byte*, kCapacity> vectors;
  std::array<float, kCapacity> norms;
  std::array<float, kCapacity> scales;  ///< For codes only, whose `norms` hold Factors::length.
  std::array<std::uint32_t, kCapacity> numbers;

  [[nodiscard]] const std::byte* vector(std::size_t index) const noexcept { return vectors[index]; }
  [[nodiscard]] std::uint32_t number(std::size_t index) const noexcept { return numbers[index]; }

  void push(const std::byte* address, compute::Factors factors, std::uint32_t row) noexcept {
    vectors[size] = address;
    norms[size] = factors.length;
    scales[size] = factors.scale;
    numbers[size] = row;
    ++size;
  }
  void set(std::size_t index, const RowBatch& other, std::size_t other_index) noexcept {
    vectors[index] = other.vectors[other_index];
    norms[index] = other.norms[other_index];
    scales[index] = other.scales[other_index];
    numbers[index] = other.numbers[other_index];
  }
};

/// Consecutive unquantized rows in one block. Faster than a RowBatch, since the memory bus idles
/// while one of those is filled.
struct RowRun {
  static constexpr std::size_t kCapacity = 4000;

  std::size_t size = 0;
  const std::byte* vectors = nullptr;
  std::size_t stride = 0;
  const float* norms = nullptr;
  std::size_t first = 0;

  [[nodiscard]] const std::byte* vector(std::size_t index) const noexcept {
    return vectors + index * stride;
  }
  [[nodiscard]] std::uint32_t number(std::size_t index) const noexcept {
    return static_cast<std::uint32_t>(first + index);
  }
  [[nodiscard]] RowRun slice(std::size_t index, std::size_t count) const noexcept {
    return {count, vector(index), stride, norms + index, first + index};
  }
};

/// The block that holds `row`, which must be in the table.
[[nodiscard]] const compute::Block& block_of(const compute::RowTable& table, std::size_t row);

/// Appends up to `most` rows that pass `mask`, which may be null, from the front of `rows`, and
/// advances `rows` past them.
void append_rows(const compute::RowTable& table, const std::uint32_t* mask, Range& rows,
                 std::size_t most, RowBatch& batch);

/// Whether reading all of `rows`, as runs, is quicker than picking those that pass `mask`.
[[nodiscard]] bool suits_runs(const compute::RowTable& table, const std::uint32_t* mask,
                              Range rows);

/// Takes up to `most` rows from the front of `rows`, which must not be empty.
[[nodiscard]] RowRun take_run(const compute::RowTable& table, Range& rows, std::size_t most);

/// Cuts the first `rows` rows into ranges in each of which `step` rows pass `mask`, or fewer in the
/// last. Writes where each starts and where the last one ends, and returns how many there are.
[[nodiscard]] std::size_t split_passing(const std::uint32_t* mask, std::size_t rows,
                                        std::size_t step, std::uint32_t* starts);

/// Goes through a range of rows as kStreams streams, each of which fills its own part of a batch.
class RowStreams {
 public:
  RowStreams(const compute::RowTable& table, const std::uint32_t* mask, Range rows);

  /// Refills `batch` with up to `most` rows, at least kStreams. Returns whether any were left.
  bool take(std::size_t most, RowBatch& batch);

 private:
  const compute::RowTable& table_;
  const std::uint32_t* mask_;
  std::array<Range, kStreams> streams_;
};

/// Refills `batch` from the front of `part`, a range of `list`, and advances `part`. Skips repeats,
/// padding and masked rows. Returns whether any rows were left.
bool take_listed(const compute::RowTable& table, const std::uint32_t* mask,
                 std::span<const std::uint32_t> list, Range& part, RowBatch& batch);

}  // namespace nearfield::cpu
