// The memory of stored rows, and its copies on other devices.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "compute/device.h"

namespace nearfield::index {

class Extent;

/// A block with its memory.
struct Stretch {
  compute::Block block{};
  std::shared_ptr<Extent> extent{};
};
using Stretches = std::vector<Stretch>;

/// The memory of one block, which the snapshots that have the block share. It may have room for
/// more rows: the first snapshot to append claims it, and any other starts a block of its own.
/// Thread-safe.
class Extent {
 public:
  /// A block without rows, in new memory.
  [[nodiscard]] static Stretch allocate(compute::Device& device, const compute::RowFormat& format,
                                        std::uint32_t capacity);
  /// Memory for only the norms of the caller's rows.
  [[nodiscard]] static std::shared_ptr<Extent> for_adopted(compute::Device& device,
                                                           std::uint32_t rows);

  /// The same rows on another device. Snapshots that share an extent share its copy too, so only
  /// rows that no living copy has are moved. They must not be adopted.
  [[nodiscard]] static Stretch copy(const Stretch& stretch, const compute::RowFormat& format,
                                    compute::Device& target);

  Extent(compute::Device& device, std::size_t bytes, std::uint32_t capacity);

  [[nodiscard]] const compute::Buffer& memory() const noexcept { return memory_; }
  [[nodiscard]] std::uint32_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] bool is_adopted() const noexcept { return is_adopted_; }

  /// Takes up to `wanted` rows of the room after the first `rows`, unless that is taken. Returns
  /// how many.
  [[nodiscard]] std::uint32_t claim(std::uint32_t rows, std::size_t wanted) noexcept;
  /// Frees the room after the first `rows` again. Nothing may still use it.
  void withdraw(std::uint32_t rows) noexcept;

  /// Lets a GPU copy from this host memory at full speed, from now on.
  void pin(compute::Device& gpu);

 private:
  [[nodiscard]] std::shared_ptr<Extent> living_original() const;

  compute::Device& device_;
  compute::Buffer memory_;
  std::uint32_t capacity_;
  bool is_adopted_ = false;
  std::atomic<std::uint32_t> claimed_{0};
  /// A copy's room is for the rows that its original gets.
  bool is_copy_ = false;
  std::weak_ptr<Extent> original_;

  mutable std::mutex mutex_;  ///< Guards the rest.
  std::weak_ptr<Extent> copy_;
  std::uint32_t copied_ = 0;
  bool was_pinned_ = false;
  std::shared_ptr<const void> pin_;
};

[[nodiscard]] Stretches copy_stretches(std::span<const Stretch> stretches,
                                       const compute::RowFormat& format, compute::Device& target,
                                       Cancellation& cancellation);

/// What their extents take.
[[nodiscard]] std::size_t allocated_bytes(std::span<const Stretch> stretches) noexcept;

}  // namespace nearfield::index
