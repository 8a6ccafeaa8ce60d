#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>

#include "index/api/vector_store.h"
#include "runtime/registry.h"

namespace nearfield::collection {

/// An uninitialised array on the host.
template <class T>
[[nodiscard]] Array<T> allocate_array(std::size_t rows, std::size_t cols = 1) {
  const compute::Buffer buffer = runtime::cpu_device().allocator().allocate(
      std::max<std::size_t>(rows * cols, 1) * sizeof(T), compute::Purpose::kResults);
  return detail::Access::make<Array<T>>(std::make_shared<detail::ArrayMemory>(buffer.owner()),
                                        buffer.host<T>(), rows, cols, Location{});
}

}  // namespace nearfield::collection
