// What it takes to exchange arrays on a GPU with libraries that have streams of their own.
#pragma once

#include <memory>
#include <utility>

#include "index/access.h"
#include "nearfield/array.h"

namespace nearfield::index {

/// Makes later work on `follower` wait for the work so far on `leader`. Both are streams of the GPU
/// at `location`. The host does not wait.
void order_streams(Location location, Stream leader, Stream follower);

/// The two functions below, for any type of element.
[[nodiscard]] std::pair<std::shared_ptr<detail::ArrayMemory>, void*> copy_on_device(
    const detail::ArrayMemory& memory, const MatrixView& view, Stream stream);
void ready_for_any_stream(const detail::ArrayMemory& memory, Location location);

/// A copy on the same GPU, made on `stream` once the array is written. The host does not wait.
template <class T>
[[nodiscard]] Array<T> copy_on_device(const Array<T>& array, Stream stream) {
  auto [memory, data] = copy_on_device(*detail::Access::memory(array), array.view(), stream);
  return detail::Access::make<Array<T>>(std::move(memory), static_cast<T*>(data), array.rows(),
                                        array.cols(), array.location());
}

/// For a reader whose stream is unknown. Blocks until the array is written, and makes a call that
/// overwrites it later wait for all streams.
template <class T>
void ready_for_any_stream(const Array<T>& array) {
  ready_for_any_stream(*detail::Access::memory(array), array.location());
}

}  // namespace nearfield::index
