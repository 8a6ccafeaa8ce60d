#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "compute/ranking.h"

namespace nearfield::cpu {

/// A walk's best keys so far, in order, and which of them are still waiting to be expanded.
class Beam {
 public:
  /// Both arrays have room for the greatest width that `reset` will be given.
  Beam(compute::Key* keys, bool* waiting) : keys_(keys), waiting_(waiting) {}

  /// Empties the beam. It will keep the best `width` keys, and expand the best `depth` of them.
  void reset(std::size_t width, std::size_t depth) noexcept {
    width_ = width;
    depth_ = depth;
    size_ = 0;
    cursor_ = 0;
    bound_ = compute::kNoKey;
    horizon_ = compute::kNoKey;
  }

  [[nodiscard]] std::span<const compute::Key> keys() const noexcept { return {keys_, size_}; }

  /// The key that a new one must beat to enter the beam.
  [[nodiscard]] compute::Key bound() const noexcept { return bound_; }
  /// The key that a new one must beat to be expanded.
  [[nodiscard]] compute::Key horizon() const noexcept { return horizon_; }

  /// `key` must beat the bound. In a full beam it pushes the worst one out.
  void insert(compute::Key key) noexcept {
    const std::size_t place = count_better(key);
    size_ = std::min(size_ + 1, width_);
    const std::size_t moved = size_ - 1 - place;
    std::memmove(keys_ + place + 1, keys_ + place, moved * sizeof(compute::Key));
    std::memmove(waiting_ + place + 1, waiting_ + place, moved);
    keys_[place] = key;
    waiting_[place] = true;
    cursor_ = std::min(cursor_, place);
    bound_ = size_ == width_ ? keys_[size_ - 1] : bound_;
    horizon_ = size_ >= depth_ ? keys_[depth_ - 1] : compute::kNoKey;
  }

  /// Drops the keys that do not beat `floor`, and admits no more of them.
  void cut_at(compute::Key floor) noexcept {
    while (size_ > 0 && keys_[size_ - 1] <= floor) {
      --size_;
    }
    bound_ = std::max(bound_, floor);
  }

  /// The best key that is still to be expanded, or kNoKey.
  [[nodiscard]] compute::Key next() const noexcept {
    return cursor_ < std::min(size_, depth_) ? keys_[cursor_] : compute::kNoKey;
  }

  /// Marks next() as expanded. It must not be kNoKey.
  void advance() noexcept {
    waiting_[cursor_] = false;
    while (cursor_ < size_ && !waiting_[cursor_]) {
      ++cursor_;
    }
  }

 private:
  /// A branchless binary search, since its branches could not be predicted.
  [[nodiscard]] std::size_t count_better(compute::Key key) const noexcept {
    std::size_t better = 0;
    for (std::size_t places = size_ + 1; places > 1; places -= places / 2) {
      better += places / 2 * static_cast<std::size_t>(keys_[better + places / 2 - 1] > key);
    }
    return better;
  }

  compute::Key* keys_;
  bool* waiting_;
  std::size_t width_ = 0;
  std::size_t depth_ = 0;
  std::size_t size_ = 0;
  std::size_t cursor_ = 0;  ///< Every key before this position is expanded.
  compute::Key bound_ = compute::kNoKey;
  compute::Key horizon_ = compute::kNoKey;
};

}  // namespace nearfield::cpu
