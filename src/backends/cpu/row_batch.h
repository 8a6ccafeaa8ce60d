#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/tasks.h"
#include "compute/row_table.h"

namespace nearfield::cpu {

inline constexpr std::size_t kCacheLine = 64;

/// A core reads memory half as fast again from this many distant places at once as from one.
inline constexpr std::size_t kStreams = 4;

/// Rows by address. Kernels take these, and so know nothing of blocks, masks and lists.
struct RowBatch {
  static constexpr std::size_t kCapacity = 512;

  std::size_t size = 0;
  bool is_dense = false;  ///< Whether most of what follows each row in memory will be wanted too.
  std::array<const std::byte*, kCapacity> vectors;
  std::array<float, kCapacity> norms;
  std::array<float, kCapacity> scales;  ///< Only of codes, whose norms are their lengths.
  std::array<std::uint32_t, kCapacity> numbers;

  void push(const std::byte* vector, compute::Factors factors, std::uint32_t number) noexcept {
    vectors[size] = vector;
    norms[size] = factors.length;
    scales[size] = factors.scale;
    numbers[size] = number;
    ++size;
  }
  void set(std::size_t index, const RowBatch& other, std::size_t other_index) noexcept {
    vectors[index] = other.vectors[other_index];
    norms[index] = other.norms[other_index];
    scales[index] = other.scales[other_index];
    numbers[index] = other.numbers[other_index];
  }
};

/// The block that holds `row`, which must be in the table.
[[nodiscard]] const compute::Block& block_of(const compute::RowTable& table, std::size_t row);

/// Appends up to `most` rows that pass `mask`, which may be null, from the front of `rows`, and
/// drops from `rows` what it has passed.
void append_rows(const compute::RowTable& table, const std::uint32_t* mask, Range& rows,
                 std::size_t most, RowBatch& batch);

/// Cuts the first `rows` rows into pieces in which `step` pass `mask`, or fewer in the last. Writes
/// where each starts and where the last one ends, and returns how many there are.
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

/// Refills `batch` from the front of `part`, a range of one of compute::RowLists, and drops from it
/// what it has passed: repeats, padding and masked rows too. Returns whether any rows were left.
bool take_listed(const compute::RowTable& table, const std::uint32_t* mask,
                 std::span<const std::uint32_t> list, Range& part, RowBatch& batch);

}  // namespace nearfield::cpu
