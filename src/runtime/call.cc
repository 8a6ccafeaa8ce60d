#include "runtime/call.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "runtime/transfer.h"

namespace nearfield::runtime {

using compute::Buffer;

Call::Call(compute::Device& device, std::optional<Stream> stream, Cancellation& cancellation)
    : pooled_(borrow_lane(device, stream)), lane_(*pooled_), cancellation_(cancellation) {
  start(stream);
}

Call::Call(Lane& lane, std::optional<Stream> stream, Cancellation& cancellation)
    : lane_(lane), cancellation_(cancellation) {
  start(stream);
}

void Call::start(std::optional<Stream> stream) {
  lane_.queue->use_stream(stream);
  release_passed();
  if (compute::is_done(lane_.unfinished)) {
    lane_.unfinished = nullptr;
  } else {
    wait(lane_.unfinished);
    if (lane_.staging_in_use) {
      lane_.staging.release();
    }
  }
  lane_.staging_in_use = false;
  lane_.stream = stream;
}

Call::~Call() {
  try {
    leave();
  } catch (...) {
    // No event could be recorded, so wait for the device before the inputs are released.
    lane_.device.synchronize();
  }
}

compute::Matrix Call::input(const MatrixView& view) {
  if (view.location == device().location()) {
    keep(view.owner);
    return {.buffer = Buffer::borrow(view.data, 0, !on_gpu()),
            .dtype = view.dtype,
            .rows = view.rows,
            .cols = view.cols,
            .row_stride = view.row_stride,
            .col_stride = view.col_stride};
  }
  const MatrixView host = to_host(view);
  if (!on_gpu()) {
    compute::Matrix matrix = input(host);
    matrix.buffer = Buffer::borrow(host.data, 0, true, host.owner);
    return matrix;
  }
  const Buffer staged = staging(dense_bytes(host));
  pack(host, staged.host(), cancellation_);
  return compute::Matrix::dense(to_scratch(staged), host.dtype, host.rows, host.cols);
}

MatrixView Call::to_host(const MatrixView& view) {
  // A stream of this GPU is of no use for an array on another.
  const bool same_stream = !on_gpu() || view.location == device().location();
  if (!same_stream && !view.location.is_host()) {
    lane_.queue->finish(
        cancellation_);  // The caller ordered this stream after the array's producer.
  }
  const Stream producer = on_gpu() ? stream() : lane_.stream.value_or(Stream{});
  return download(view, same_stream ? producer : Stream{}, cancellation_);
}

MatrixView Call::sliceable(const MatrixView& view) {
  const bool is_by_columns = std::abs(view.col_stride) > std::abs(view.row_stride);
  return is_by_columns && view.location != device().location() ? to_host(view) : view;
}

Buffer Call::upload(const void* data, std::size_t size) {
  const Buffer staged = staging(size);
  pack(MatrixView::of(data, DType::kU8, 1, size), staged.host(), cancellation_);
  return on_gpu() ? to_scratch(staged) : staged;
}

Buffer Call::to_scratch(const Buffer& staged) {
  Buffer copy = scratch(staged.size());
  queue().copy(copy, staged);
  return copy;
}

Buffer Call::output(void* target, std::size_t size, Location location) {
  if (location == device().location()) {
    return Buffer::borrow(target, size, !on_gpu());
  }
  return deliveries_.emplace_back(Delivery{target, staging(size)}).staged;
}

void Call::keep(std::shared_ptr<const void> owner) {
  if (owner && on_gpu()) {
    kept_.push_back(std::move(owner));
  }
}

void Call::wait(const compute::EventPtr& event) {
  if (!compute::is_done(event)) {
    event->order_before(queue().stream());
  }
}

void Call::finish() {
  if (unfinished_) {
    lane_.queue->finish(cancellation_);
  }
  unfinished_ = false;
  staged_ = false;
  lane_.unfinished = nullptr;
  for (const auto& [target, staged] : deliveries_) {
    pack(MatrixView::of(staged.host(), DType::kU8, 1, staged.size()), target, cancellation_);
  }
  deliveries_.clear();
}

compute::EventPtr Call::leave() {
  if (unfinished_) {
    lane_.unfinished = lane_.queue->record();
    lane_.staging_in_use = staged_;
    unfinished_ = false;
    for (auto& owner : kept_) {
      keep_until(lane_.unfinished, std::move(owner));
    }
    kept_.clear();
  }
  return lane_.unfinished;
}

std::optional<Stream> stream_for(std::optional<Stream> asked,
                                 std::initializer_list<Location> arrays) {
  const bool all_on_host = std::ranges::all_of(arrays, [](Location at) { return at.is_host(); });
  return asked || all_on_host ? asked : Stream{};
}

}  // namespace nearfield::runtime
