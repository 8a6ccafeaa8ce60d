// Orders the use of an Array's memory across GPU streams: nearfield's own, and other libraries'.
#pragma once

#include <utility>

#include "index/arrays/access.h"

namespace nearfield::index {

/// Makes later work on `follower` wait for the work so far on `leader`. Both are streams of the GPU
/// at `location`. The host does not wait.
void order_streams(Location location, Stream leader, Stream follower);

/// Copies an array on its GPU, on `stream`, once it is written. The host does not wait.
template <class T>
[[nodiscard]] Array<T> copy_on_device(const Array<T>& array, Stream stream) {
  auto [memory, data] = detail::Access::memory(array)->copy(array.view(), stream);
  return detail::Access::make<Array<T>>(std::move(memory), static_cast<T*>(data), array.rows(),
                                        array.cols(), array.location());
}

template <class T>
void ready_for_any_stream(const Array<T>& array) {
  detail::Access::memory(array)->ready_for_any_stream(array.location());
}

}  // namespace nearfield::index
