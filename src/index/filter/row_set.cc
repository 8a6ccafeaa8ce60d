#include "index/filter/row_set.h"

#include "base/errors.h"
#include "index/arrays/access.h"
#include "index/arrays/checks.h"
#include "index/filter/bitmap.h"
#include "runtime/registry.h"

namespace nearfield::detail {

RowSetImpl::RowSetImpl(compute::Device& device, std::uint32_t capacity)
    : device_(device),
      capacity_(capacity),
      bits_(device.allocator().allocate(index::Bitmap::words_for(capacity) * sizeof(std::uint32_t),
                                        compute::Purpose::kFilters)) {
  clear(std::nullopt);
}

template <class Work>
void RowSetImpl::in_order(runtime::Call& call, Work work) {
  const std::scoped_lock lock(mutex_);
  call.wait(last_use_);
  work();
  last_use_ = call.queue().record();
}

void RowSetImpl::change(const MatrixView& rows, bool member, std::optional<Stream> stream) {
  index::check_row_numbers(rows, capacity_, "rows");
  Cancellation never;
  runtime::Call call(device_, runtime::stream_for(stream, {rows.location}), never);
  const compute::MaskArgs args{
      .bits = bits_, .row_count = capacity_, .source = call.input(rows), .value = member};
  in_order(call, [&] { call.queue().mask(args, call.context()); });
}

void RowSetImpl::clear(std::optional<Stream> stream) {
  Cancellation never;
  runtime::Call call(device_, stream, never);
  in_order(call, [&] { call.queue().fill(bits_, 0); });
}

RowSet RowSetImpl::copy_to_host(Cancellation& cancellation) {
  const auto copy = std::make_shared<RowSetImpl>(runtime::cpu_device(), capacity_);
  runtime::Call call(device_, std::nullopt, cancellation);
  const compute::Buffer target = call.output(copy->bits_.host(), bits_.size(), Location{});
  in_order(call, [&] { call.queue().copy(target, bits_); });
  call.finish();
  return Access::make<RowSet>(copy);
}

void RowSetImpl::apply(runtime::Call& call, compute::MaskArgs target) {
  if (device_.id() != call.device().id()) {
    refuse("the row set is on ", device_.id(), ", but this corpus is on ", call.device().id());
  }
  // Adding a result past the capacity from a device array would be ignored without an error.
  if (capacity_ < target.row_count) {
    refuse("the row set was made for ", capacity_, " rows, but this corpus has ", target.row_count,
           "; make one with this corpus's row_set()");
  }
  target.kind = compute::MaskArgs::Source::kBits;
  target.source =
      compute::Matrix::dense(bits_, DType::kU32, 1, index::Bitmap::words_for(capacity_));
  // The interrupt may wait for Python's GIL, which must not happen under the lock.
  Cancellation never;
  in_order(call, [&] { call.queue().mask(target, {call.context().workspace, never}); });
}

}  // namespace nearfield::detail

namespace nearfield {

void RowSet::add(const MatrixView& rows, std::optional<Stream> stream) {
  impl_->change(rows, true, stream);
}

void RowSet::remove(const MatrixView& rows, std::optional<Stream> stream) {
  impl_->change(rows, false, stream);
}

void RowSet::clear(std::optional<Stream> stream) { impl_->clear(stream); }

std::size_t RowSet::capacity() const noexcept { return impl_->capacity(); }

}  // namespace nearfield
