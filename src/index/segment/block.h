// The memory of stored rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "compute/device.h"

namespace nearfield::index {

/// The most input that travels to a GPU at once.
inline constexpr std::size_t kUploadBytes = std::size_t{8} << 20;

/// A block holds at most a gigabyte of vectors, and a multiple of every kernel's tile.
[[nodiscard]] inline std::size_t most_block_rows(const compute::RowFormat& format) noexcept {
  return (std::size_t{1} << 30) / format.padded_bytes() / 1024 * 1024;
}

/// The size of a block for `capacity` rows: their vectors, and then their norms.
[[nodiscard]] inline std::size_t block_bytes(const compute::RowFormat& format,
                                             std::size_t capacity) noexcept {
  return capacity * (format.padded_bytes() + format.norm_bytes());
}

/// Throws unless some rows of a mapped file are sound, and writes their norms. Thread-safe.
using RowVerifier = std::function<void(const compute::Block& rows)>;

/// An append-only allocation of rows, and the prefix of it that is filled.
///
/// Copies of a Block share the allocation, and each has its own row count. The first copy to grow
/// claims the spare capacity, so stored rows never change or move. Copies may be used on different
/// threads.
class Block {
 public:
  /// An empty block with room for `capacity` rows.
  Block(compute::Device& device, const compute::RowFormat& format, std::uint32_t capacity);
  /// A full block over the caller's vectors, or a file's. Allocates their norms, but does not
  /// compute them. With a `verifier`, no row may be read before `verify`.
  Block(compute::Device& device, const compute::RowFormat& format, compute::Block adopted,
        RowVerifier verifier = {});

  /// The block as kernels see it.
  [[nodiscard]] const compute::Block& view() const noexcept { return view_; }
  [[nodiscard]] std::uint32_t rows() const noexcept { return view_.rows; }
  [[nodiscard]] std::uint32_t capacity() const noexcept;
  [[nodiscard]] std::size_t allocated_bytes() const noexcept;
  [[nodiscard]] bool is_adopted() const noexcept;

  /// Whether all its rows may be read, or this one.
  [[nodiscard]] bool is_verified() const noexcept;
  [[nodiscard]] bool is_verified(std::size_t row) const noexcept;
  /// Makes the rows from `first` up to `last` readable, or throws as the verifier does.
  void verify(std::size_t first, std::size_t last) const;

  /// Adds up to `wanted` uninitialised rows, and returns how many: 0 if the block is full, or if
  /// another copy has claimed the spare capacity.
  [[nodiscard]] std::uint32_t grow(std::size_t wanted) noexcept;
  /// Takes back the spare capacity that longer copies claimed. Nothing may still use their rows.
  void reclaim() const noexcept;

  /// The same rows on another device. The allocation remembers its replica, so only rows that the
  /// replica lacks are transferred. The block must not be adopted.
  [[nodiscard]] Block copy_to(compute::Device& target, const compute::RowFormat& format) const;

  /// Page-locks a block on the host, so that `gpu` copies from it at full speed.
  void pin(compute::Device& gpu) const;

 private:
  struct Allocation;

  Block(std::shared_ptr<Allocation> allocation, const compute::RowFormat& format,
        std::uint32_t rows);

  std::shared_ptr<Allocation> allocation_;
  compute::Block view_;
};

using Blocks = std::vector<Block>;

[[nodiscard]] Blocks copy_blocks(std::span<const Block> blocks, const compute::RowFormat& format,
                                 compute::Device& target, Cancellation& cancellation);

[[nodiscard]] std::size_t allocated_bytes(std::span<const Block> blocks) noexcept;

}  // namespace nearfield::index
