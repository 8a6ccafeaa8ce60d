#include "runtime/transfer.h"

#include <algorithm>
#include <cstring>

#include "base/elements.h"
#include "base/parallel.h"
#include "runtime/call.h"
#include "runtime/registry.h"

namespace nearfield::runtime {
namespace {

constexpr std::size_t kTaskBytes = std::size_t{256} << 10;

template <std::size_t kSize>
void gather_elements(std::byte* target, const std::byte* source, std::ptrdiff_t stride,
                     std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    std::memcpy(target + index * kSize, source + static_cast<std::ptrdiff_t>(index) * stride,
                kSize);
  }
}

/// Packs the elements from `first` up to `last`, counted row by row.
void pack_range(const Elements& source, std::byte* target, std::size_t first, std::size_t last) {
  const std::size_t size = size_of(source.dtype);
  while (first < last) {
    const std::size_t col = first % source.cols;
    const std::size_t count = std::min(source.cols - col, last - first);
    const std::byte* from = source.at(first / source.cols, col);
    std::byte* to = target + first * size;
    if (source.col_stride == static_cast<std::ptrdiff_t>(size)) {
      std::memcpy(to, from, count * size);
    } else if (size == 1) {
      gather_elements<1>(to, from, source.col_stride, count);
    } else if (size == 2) {
      gather_elements<2>(to, from, source.col_stride, count);
    } else if (size == 4) {
      gather_elements<4>(to, from, source.col_stride, count);
    } else {
      gather_elements<8>(to, from, source.col_stride, count);
    }
    first += count;
  }
}

}  // namespace

void pack(const MatrixView& view, void* target, Cancellation& cancellation) {
  Elements source = elements_of(view);
  const std::size_t count = source.size();
  if (source.row_stride == source.col_stride * static_cast<std::ptrdiff_t>(source.cols)) {
    source.rows = 1;
    source.cols = count;
  }
  auto* bytes = static_cast<std::byte*>(target);
  const std::size_t per_task = kTaskBytes / size_of(view.dtype);
  if (count <= per_task) {
    pack_range(source, bytes, 0, count);
    return;
  }
  parallel_for(ceil_div(count, per_task), thread_count(), cancellation,
               [&](std::size_t task, std::size_t /*worker*/) {
                 pack_range(source, bytes, task * per_task, std::min(count, (task + 1) * per_task));
               });
}

MatrixView download(const MatrixView& view, Stream stream, Cancellation& cancellation) {
  if (view.location.is_host()) {
    return view;
  }
  MatrixView copy = view;
  copy.location = {};
  if (dense_bytes(view) == 0) {
    return copy;
  }
  // Copy everything between the lowest and the highest element, so that the strides still hold.
  const auto down = static_cast<std::ptrdiff_t>(view.rows - 1) * view.row_stride;
  const auto across = static_cast<std::ptrdiff_t>(view.cols - 1) * view.col_stride;
  const std::ptrdiff_t lowest =
      std::min<std::ptrdiff_t>(down, 0) + std::min<std::ptrdiff_t>(across, 0);
  const std::size_t size = std::abs(down) + std::abs(across) + size_of(view.dtype);
  const compute::Buffer memory = cpu_device().allocator().allocate(size);

  Call call(device_at(view.location), stream, cancellation);
  // The copy cannot be interrupted, so wait for the array's producer first.
  call.queue().finish(cancellation);
  call.keep(memory.owner());
  call.queue().copy(memory, compute::Buffer::borrow(elements_of(view).data + lowest, size, false));
  call.finish();
  copy.data = memory.host() - lowest;
  copy.owner = memory.owner();
  return copy;
}

}  // namespace nearfield::runtime
