#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/graph.h"

namespace nearfield::cpu {

/// The rows that a walk has visited: a bit for each row of the graph, and a log of the first ones,
/// so that a short walk need not clear all the bits.
class Visited {
 public:
  [[nodiscard]] static std::size_t words_for(std::uint32_t rows) noexcept {
    return bit_words(rows) + log_capacity(rows) + compute::kMostDegree;
  }

  /// `memory` has words_for(rows) words.
  Visited(std::uint32_t* memory, std::uint32_t rows)
      : bits_(memory, bit_words(rows)), log_(memory + bits_.size()), capacity_(log_capacity(rows)) {
    std::ranges::fill(bits_, 0);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  void clear() noexcept {
    if (size_ > capacity_) {
      std::ranges::fill(bits_, 0);
    } else {
      for (const std::uint32_t row : std::span(log_, size_)) {
        bits_[row / 32] = 0;
      }
    }
    size_ = 0;
  }

  /// Marks the rows of a list as visited, and returns those that were new. The result lasts until
  /// the next call.
  std::span<const std::uint32_t> meet(std::span<const std::uint32_t> list) noexcept {
    std::uint32_t* fresh = log_ + std::min(size_, capacity_);
    std::size_t count = 0;
    for (const std::uint32_t row : list) {
      if (row == compute::kNoRow) {
        break;
      }
      const std::uint32_t word = bits_[row / 32];
      bits_[row / 32] = word | 1U << (row % 32);
      fresh[count] = row;
      count += (~word >> (row % 32)) & 1U;
    }
    size_ += count;
    return {fresh, count};
  }

 private:
  [[nodiscard]] static std::size_t bit_words(std::uint32_t rows) noexcept {
    return ceil_div<std::size_t>(rows, 32);
  }
  /// With more visited rows than this, clearing all the bits is quicker.
  [[nodiscard]] static std::size_t log_capacity(std::uint32_t rows) noexcept {
    return bit_words(rows) / 8;
  }

  std::span<std::uint32_t> bits_;
  std::uint32_t* log_;
  std::size_t capacity_;
  std::size_t size_ = 0;
};

}  // namespace nearfield::cpu
