#include "index/row_set.h"

#include "base/errors.h"
#include "index/access.h"
#include "index/checks.h"
#include "runtime/registry.h"

namespace nearfield::detail {

RowSetState::RowSetState(compute::Device& device, std::uint32_t capacity)
    : device_(device),
      capacity_(capacity),
      bits_(device.allocator().allocate(index::mask_words(capacity) * sizeof(std::uint32_t),
                                        compute::Purpose::kFilters)) {
  clear(std::nullopt);
}

template <class Work>
void RowSetState::in_turn(runtime::Call& call, Work work) {
  const std::scoped_lock lock(mutex_);
  call.wait(last_use_);
  work();
  last_use_ = call.queue().record();
}

void RowSetState::change(const MatrixView& rows, bool member, std::optional<Stream> stream) {
  index::check_row_numbers(rows, capacity_, "rows");
  Cancellation never;
  runtime::Call call(device_, runtime::stream_for(stream, {rows.location}), never);
  const compute::MaskArgs args{
      .bits = bits_, .row_count = capacity_, .source = call.input(rows), .value = member};
  in_turn(call, [&] { call.queue().mask(args, call.context()); });
}

void RowSetState::clear(std::optional<Stream> stream) {
  Cancellation never;
  runtime::Call call(device_, stream, never);
  in_turn(call, [&] { call.queue().fill(bits_, 0); });
}

RowSet RowSetState::copy_to_host(Cancellation& cancellation) {
  const auto copy = std::make_shared<RowSetState>(runtime::cpu_device(), capacity_);
  runtime::Call call(device_, std::nullopt, cancellation);
  const compute::Buffer target = call.output(copy->bits_.host(), bits_.size(), Location{});
  in_turn(call, [&] { call.queue().copy(target, bits_); });
  call.finish();
  return Access::make<RowSet>(copy);
}

void RowSetState::apply(runtime::Call& call, compute::MaskArgs target) {
  if (device_.id() != call.device().id()) {
    refuse("the row set is on ", device_.id(), ", but this corpus is on ", call.device().id());
  }
  // Results past the capacity could not be fed back, and from a device nothing would say so.
  if (capacity_ < target.row_count) {
    refuse("the row set was made for ", capacity_, " rows, but this corpus has ", target.row_count,
           "; make one with this corpus's row_set()");
  }
  target.kind = compute::MaskArgs::Source::kBits;
  target.source = compute::Matrix::dense(bits_, DType::kU32, 1, index::mask_words(capacity_));
  // The interrupt may wait for Python's GIL, which must not happen under the lock.
  Cancellation never;
  in_turn(call, [&] { call.queue().mask(target, {call.context().workspace, never}); });
}

}  // namespace nearfield::detail

namespace nearfield {

void RowSet::add(const MatrixView& rows, std::optional<Stream> stream) {
  state_->change(rows, true, stream);
}

void RowSet::remove(const MatrixView& rows, std::optional<Stream> stream) {
  state_->change(rows, false, stream);
}

void RowSet::clear(std::optional<Stream> stream) { state_->clear(stream); }

std::size_t RowSet::capacity() const noexcept { return state_->capacity(); }

}  // namespace nearfield
