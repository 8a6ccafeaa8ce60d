// Inputs and outputs in a device's memory, with guard bytes around them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "compute/device.h"
#include "nearfield/array.h"
#include "nearfield/search.h"
#include "support/vectors.h"

namespace nearfield::test {

/// Memory that starts out poisoned, and fails the running test if, by the time that it is freed,
/// a byte just outside it has changed. Copies share the memory.
class GuardedMemory {
 public:
  /// Poison around inputs: NaN in every floating-point type, so that a stray read spoils a score.
  static constexpr std::uint8_t kInputPoison = 0xFF;
  /// Poison in and around outputs: neither a valid result nor padding.
  static constexpr std::uint8_t kOutputPoison = 0xA5;

  /// `misalignment` is added to an address that is aligned to 64 bytes.
  GuardedMemory(compute::Device& device, std::size_t size, std::uint8_t poison = kOutputPoison,
                std::size_t misalignment = 0);

  /// A copy of `bytes` in the device's memory.
  [[nodiscard]] static GuardedMemory holding(compute::Device& device,
                                             std::span<const std::byte> bytes,
                                             std::size_t misalignment = 0);

  [[nodiscard]] compute::Buffer buffer() const;
  [[nodiscard]] Location location() const;
  [[nodiscard]] std::shared_ptr<const void> owner() const;

  /// Waits for all work on the device, and returns the contents.
  template <class T>
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(buffer().size() / sizeof(T));
    read_into(std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  struct State;

  void read_into(std::span<std::byte> bytes) const;

  std::shared_ptr<State> state_;
};

/// A copy of a host matrix in the device's memory, with the same strides.
[[nodiscard]] MatrixView upload(compute::Device& device, const MatrixView& host,
                                std::size_t misalignment = 0);

/// How rows lie in memory.
struct Layout {
  DType dtype = DType::kF32;
  std::size_t gap = 0;     ///< Poisoned elements between one row and the next.
  std::size_t offset = 0;  ///< Elements from an aligned address to the first row.
};

/// A copy of `rows` in the device's memory.
[[nodiscard]] MatrixView upload(compute::Device& device, const Vectors& rows, Layout layout = {});

/// Waits for all work on the device, and copies its memory.
[[nodiscard]] std::vector<std::byte> download(compute::Device& device, const void* address,
                                              std::size_t size);

/// Poisoned and guarded room for results, to be passed as `out`.
template <class T>
[[nodiscard]] Array<T> guarded_array(compute::Device& device, std::size_t rows, std::size_t cols) {
  // No more alignment than the type needs, which is all that a caller promises.
  const GuardedMemory memory(device, rows * cols * sizeof(T), GuardedMemory::kOutputPoison,
                             sizeof(T));
  return Array<T>::borrow(memory.buffer().address<T>(), rows, cols, memory.location(),
                          memory.owner());
}

[[nodiscard]] Neighbors guarded_neighbors(compute::Device& device, std::size_t queries,
                                          std::size_t k);

/// Keeps a queue busy for a while, so that work which fails to wait for it overtakes it.
void delay(compute::Device& device, compute::Queue& queue);

/// The elements of an array, wherever it is.
template <class T>
[[nodiscard]] std::vector<T> to_vector(const Array<T>& array) {
  const Array<T> host = array.to_host();
  return {host.span().begin(), host.span().end()};
}

}  // namespace nearfield::test
