#pragma once

#include <bit>
#include <cstdint>

#include "backends/gpu/kernels/pieces.cuh"

namespace nearfield::gpu {

/// The layout of the visited table, a lossy hash set. A row's low bits pick its word of the table,
/// and the others are its *tag*. A word holds as many tags as fit: three for a million rows.
struct VisitedView {
  [[nodiscard]] static VisitedView make(std::uint32_t offset, std::uint32_t word_bits,
                                        std::uint32_t rows) {
    const auto tag_bits = static_cast<std::uint32_t>(std::bit_width((rows >> word_bits) + 1));
    std::uint32_t ones = 0;
    for (std::uint32_t bit = 0; bit + tag_bits <= 32; bit += tag_bits) {
      ones |= 1U << bit;
    }
    return {offset, word_bits, tag_bits, ones};
  }

  [[nodiscard]] std::uint32_t end() const { return offset + (4U << word_bits); }

  std::uint32_t offset = 0;  ///< In shared memory.
  std::uint32_t word_bits = 0;
  std::uint32_t tag_bits = 0;
  std::uint32_t ones = 0;  ///< The lowest bit of each tag of a word.
};

/// The rows that a walk has visited lately. A word evicts its oldest tag for a new one, and threads
/// that race on a word may undo each other. That costs a repeated score, but never a wrong result.
class Visited {
 public:
  NEARFIELD_DEVICE explicit Visited(const VisitedView& view) : view_(view) {}

  /// Empties the table. The whole block calls this, and a barrier must follow.
  NEARFIELD_DEVICE void clear() const {
    const std::uint32_t pieces = (4U << view_.word_bits) / kPieceBytes;
    for (std::uint32_t piece = thread_index(); piece < pieces; piece += block_size()) {
      shared_at<Piece>(view_.offset)[piece] = {};
    }
  }

  /// Marks a row as visited, and returns whether it was new.
  [[nodiscard]] NEARFIELD_DEVICE bool meet(std::uint32_t row) const {
    const std::uint32_t tag = (row >> view_.word_bits) + 1;
    const std::uint32_t index = (row + tag * kScatter) & ((1U << view_.word_bits) - 1);
    std::uint32_t* word = shared_at<std::uint32_t>(view_.offset) + index;
    const std::uint32_t tags = atomic_or(word, 0);
    return !holds(tags, tag) && !holds(atomic_exchange(word, tags << view_.tag_bits | tag), tag);
  }

 private:
  static constexpr std::uint32_t kScatter = 0x9E37'79B1;

  /// Compares all of a word's tags at once (SWAR): subtracting one from a field borrows its top bit
  /// only if it was zero.
  [[nodiscard]] NEARFIELD_DEVICE bool holds(std::uint32_t tags, std::uint32_t tag) const {
    const std::uint32_t others = tags ^ (tag * view_.ones);
    return ((others - view_.ones) & ~others & (view_.ones << (view_.tag_bits - 1))) != 0;
  }

  const VisitedView& view_;
};

}  // namespace nearfield::gpu
