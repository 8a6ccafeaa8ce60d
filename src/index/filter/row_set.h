#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "nearfield/row_set.h"
#include "runtime/call.h"

namespace nearfield::detail {

/// A RowSet: bits that live and change on a device. Thread-safe: each use, on whichever stream, is
/// ordered after the one before.
class RowSetImpl {
 public:
  RowSetImpl(compute::Device& device, std::uint32_t capacity);

  [[nodiscard]] std::uint32_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] const compute::Device& device() const noexcept { return device_; }

  /// Copies the members to a set on the CPU. Waits for the device.
  [[nodiscard]] RowSet copy_to_host(Cancellation& cancellation);

  void change(const MatrixView& rows, bool member, std::optional<Stream> stream);
  void clear(std::optional<Stream> stream);

  /// Writes `target.value` to each member's bit in `target.bits`.
  void apply(runtime::Call& call, compute::MaskArgs target);

 private:
  template <class Work>
  void in_order(runtime::Call& call, Work work);

  compute::Device& device_;
  std::uint32_t capacity_;
  compute::Buffer bits_;
  std::mutex mutex_;
  compute::EventPtr last_use_;
};

}  // namespace nearfield::detail
