#include "index/exchange.h"

#include "index/outputs.h"
#include "runtime/registry.h"
#include "runtime/transfer.h"

namespace nearfield::index {

void order_streams(Location location, Stream leader, Stream follower) {
  Cancellation never;
  runtime::Call call(runtime::device_at(location), leader, never);
  if (const compute::EventPtr passed = call.queue().record(); !compute::is_done(passed)) {
    passed->order_before(follower);
  }
}

std::pair<std::shared_ptr<detail::ArrayMemory>, void*> copy_on_device(
    const detail::ArrayMemory& memory, const MatrixView& view, Stream stream) {
  Cancellation never;
  runtime::Call call(runtime::device_at(view.location), stream, never);
  const std::size_t size = runtime::dense_bytes(view);
  const compute::Buffer target = allocate_at(view.location, call.device(), size);
  auto copy = std::make_shared<detail::ArrayMemory>(target.owner());
  memory.order_before(stream);
  call.keep(view.owner);
  call.queue().copy(target, compute::Buffer::borrow(view.data, size, !call.on_gpu()));
  copy->end_write(call.leave());
  return {std::move(copy), target.address()};
}

void ready_for_any_stream(const detail::ArrayMemory& memory, Location location) {
  memory.expect_any_reader();
  Cancellation never;
  runtime::Call call(runtime::device_at(location), std::nullopt, never);
  call.wait(memory.written());
  call.finish();
}

}  // namespace nearfield::index
