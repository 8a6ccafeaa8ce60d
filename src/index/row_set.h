#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "nearfield/row_set.h"
#include "runtime/call.h"

namespace nearfield::index {

[[nodiscard]] inline std::size_t mask_words(std::uint32_t rows) noexcept {
  return ceil_div<std::size_t>(rows, 32);
}

}  // namespace nearfield::index

namespace nearfield::detail {

/// What a RowSet is. Thread-safe: every use, on whichever stream, is ordered after the one before.
class RowSetState {
 public:
  RowSetState(compute::Device& device, std::uint32_t capacity);

  [[nodiscard]] std::uint32_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] const compute::Device& device() const noexcept { return device_; }

  /// Its members now, as a set on the CPU. Waits for the device.
  [[nodiscard]] RowSet copy_to_host(Cancellation& cancellation);

  void change(const MatrixView& rows, bool member, std::optional<Stream> stream);
  void clear(std::optional<Stream> stream);

  /// Sets the bits of `target` that belong to the members to `target.value`.
  void apply(runtime::Call& call, compute::MaskArgs target);

 private:
  template <class Work>
  void in_turn(runtime::Call& call, Work work);

  compute::Device& device_;
  std::uint32_t capacity_;
  compute::Buffer bits_;
  std::mutex mutex_;
  compute::EventPtr last_use_;
};

}  // namespace nearfield::detail
