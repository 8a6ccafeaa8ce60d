#include "index/arrays/streams.h"

#include "index/arrays/results.h"
#include "runtime/transfer.h"

namespace nearfield::detail {

void ArrayMemory::begin_write(runtime::Call& call) const {
  const std::scoped_lock lock(mutex_);
  if (has_other_readers_ || (reader_ && reader_ != call.stream())) {
    // A reader's stream may have been destroyed since, so wait for every stream of the device.
    call.wait(call.device().fence());
  } else {
    call.wait(written_);
  }
}

void ArrayMemory::end_write(compute::EventPtr written) {
  const std::scoped_lock lock(mutex_);
  written_ = std::move(written);
}

compute::EventPtr ArrayMemory::written() const {
  const std::scoped_lock lock(mutex_);
  return written_;
}

void ArrayMemory::order_before(Stream stream) const {
  const std::scoped_lock lock(mutex_);
  has_other_readers_ = has_other_readers_ || (reader_ && reader_ != stream);
  reader_ = stream;
  if (written_) {
    written_->order_before(stream);
  }
}

void ArrayMemory::ready_for_any_stream(Location location) const {
  {
    const std::scoped_lock lock(mutex_);
    has_other_readers_ = true;
  }
  Cancellation never;
  runtime::Call call(runtime::device_at(location), std::nullopt, never);
  call.wait(written());
  call.finish();
}

std::pair<std::shared_ptr<ArrayMemory>, void*> ArrayMemory::copy(const MatrixView& view,
                                                                 Stream stream) const {
  Cancellation never;
  runtime::Call call(runtime::device_at(view.location), stream, never);
  const std::size_t size = runtime::dense_bytes(view);
  const compute::Buffer target = index::allocate_at(view.location, call.device(), size);
  auto memory = std::make_shared<ArrayMemory>(target.owner());
  order_before(stream);
  call.keep(view.owner);
  call.queue().copy(target, compute::Buffer::borrow(view.data, size, !call.on_gpu()));
  memory->end_write(call.leave());
  return {std::move(memory), target.address()};
}

std::shared_ptr<ArrayMemory> borrow(const MatrixView& view) {
  return std::make_shared<ArrayMemory>(view.owner);
}

std::pair<std::shared_ptr<ArrayMemory>, void*> download(const ArrayMemory& memory,
                                                        const MatrixView& view) {
  const std::size_t size = runtime::dense_bytes(view);
  const compute::Buffer copy = runtime::cpu_device().allocator().allocate(size);
  Cancellation never;
  // Memory that nearfield did not write is read on the default stream.
  const compute::EventPtr written = memory.written();
  runtime::Call call(runtime::device_at(view.location),
                     written ? std::nullopt : std::optional(Stream{}), never);
  call.wait(written);
  call.queue().copy(copy, compute::Buffer::borrow(view.data, size, false));
  call.finish();
  return {std::make_shared<ArrayMemory>(copy.owner()), copy.host()};
}

void order_before(const ArrayMemory& memory, Stream stream) { memory.order_before(stream); }

}  // namespace nearfield::detail

namespace nearfield::index {

void order_streams(Location location, Stream leader, Stream follower) {
  Cancellation never;
  runtime::Call call(runtime::device_at(location), leader, never);
  if (const compute::EventPtr passed = call.queue().record(); !compute::is_done(passed)) {
    passed->order_before(follower);
  }
}

}  // namespace nearfield::index
