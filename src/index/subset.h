#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compute/buffer.h"
#include "index/snapshot.h"

namespace nearfield::index {

/// A bit for each row of a snapshot, on its device, and how many are set.
struct Mask {
  compute::Buffer bits{};
  std::size_t count = 0;
};

/// Some of a corpus's rows, for any number of searches. Thread-safe.
class Subset {
 public:
  /// `bits` has one for each of the corpus's `rows`, and no spare one is set.
  Subset(std::vector<std::uint32_t> bits, std::uint32_t rows);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// For a piece of the corpus. The first call for one waits for its device.
  [[nodiscard]] Mask mask_for(const Piece& piece) const;

  /// The same on the host, for any rows. It is not kept, and must not outlive the subset.
  [[nodiscard]] Mask select(const RowMap& rows) const;

  /// What it takes on the host or, if not `on_host`, on GPUs.
  [[nodiscard]] std::size_t bytes(bool on_host) const;

 private:
  struct Kept {
    const compute::Device* device;
    RowMap rows;
    Mask mask;
  };

  std::vector<std::uint32_t> bits_;
  std::uint32_t rows_;
  std::size_t size_;
  mutable std::vector<Kept> kept_;  ///< Guarded by this one's fork_safe_mutex.
};

}  // namespace nearfield::index
