// For tests that call a device's operations without the index in between.
#pragma once

#include <memory>

#include "compute/device.h"
#include "nearfield/search.h"

namespace nearfield::test {

/// A queue, and what its operations borrow.
class Operation {
 public:
  explicit Operation(compute::Device& device)
      : queue_(device.make_queue()), workspace_(device.allocator(), compute::MemoryKind::kDevice) {}

  [[nodiscard]] compute::Queue& queue() const { return *queue_; }
  [[nodiscard]] compute::Context context() { return {workspace_, never_}; }
  void finish() { queue_->finish(never_); }

 private:
  std::unique_ptr<compute::Queue> queue_;
  compute::Workspace workspace_;
  Cancellation never_;
};

/// The memory of a view whose row stride is positive.
[[nodiscard]] inline compute::Buffer buffer_of(const MatrixView& view) {
  return compute::Buffer::borrow(view.data, view.rows * view.row_stride, view.location.is_host(),
                                 view.owner);
}

[[nodiscard]] inline compute::Matrix matrix_of(const MatrixView& view) {
  return {buffer_of(view), view.dtype, view.rows, view.cols, view.row_stride, view.col_stride};
}

[[nodiscard]] inline compute::Results results_of(const Neighbors& out) {
  return {buffer_of(out.rows.view()), buffer_of(out.scores.view()), buffer_of(out.counts.view()),
          buffer_of(out.status.view()), out.rows.cols()};
}

}  // namespace nearfield::test
