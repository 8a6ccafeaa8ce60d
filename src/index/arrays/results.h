// Decides where a call's results go, and allocates or checks the arrays for them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "index/arrays/access.h"
#include "nearfield/search.h"
#include "runtime/registry.h"

namespace nearfield::index {

/// Whether a caller can use an array at `location`. Vulkan's memory is private to nearfield.
[[nodiscard]] bool is_open_to_callers(Location location) noexcept;

/// Where a call's results go, given where its input is and its options `output` and `out`.
class Destination {
 public:
  Destination(Location input, Output output, const Neighbors* out);
  Destination(Location input, Output output, const Array<float>* out);

  /// Whether the call takes an array on a GPU, or asks for one.
  [[nodiscard]] bool involves_gpu() const noexcept;

  /// The location of the results of a call that runs on `device`.
  [[nodiscard]] Location on(const compute::Device& device) const noexcept;
  /// The location of results that the host assembles from the work of `devices`.
  [[nodiscard]] Location on(const runtime::DeviceChoice& devices) const noexcept;

 private:
  Location input_;
  Output output_;
  Location wanted_;  ///< That of `out` if there is one, and else the input's.
};

/// A call that only carries results from the host to `location`: the host or one of `devices`.
[[nodiscard]] runtime::Call delivering_call(const runtime::DeviceChoice& devices, Location location,
                                            std::optional<Stream> stream,
                                            Cancellation& cancellation);

/// Allocates uninitialised memory for results, on `device` or on the host as `location` says.
[[nodiscard]] compute::Buffer allocate_at(Location location, compute::Device& device,
                                          std::size_t size);

template <class T>
[[nodiscard]] Array<T> make_array(compute::Device& device, Location location, std::size_t rows,
                                  std::size_t cols) {
  const compute::Buffer buffer = allocate_at(location, device, rows * cols * sizeof(T));
  return detail::Access::make<Array<T>>(std::make_shared<detail::ArrayMemory>(buffer.owner()),
                                        buffer.address<T>(), rows, cols, location);
}

/// Copies values from the host into a new array at `location`, and waits. `call` is a
/// delivering_call.
template <class T>
[[nodiscard]] Array<T> deliver(runtime::Call& call, Location location, std::span<const T> values,
                               std::size_t cols = 1) {
  Array<T> array = make_array<T>(call.device(), location, values.size() / cols, cols);
  if (location.is_host()) {
    std::ranges::copy(values, array.data());
  } else {
    call.queue().copy(call.output(array.data(), values.size_bytes(), location),
                      compute::Buffer::borrow(values.data(), values.size_bytes(), true));
    call.finish();
  }
  return array;
}

/// A matrix of floats or bytes that a call fills a few rows at a time: `out` if given, else a new
/// one.
template <class T>
class MatrixOutput {
 public:
  MatrixOutput(runtime::Call& call, Location location, std::size_t rows, std::size_t cols,
               const Array<T>* out);

  /// Where the device writes these rows. `call` is the constructor's, or one that runs beside it.
  [[nodiscard]] compute::Buffer part(runtime::Call& call, std::size_t first, std::size_t count);

  /// Has `fill` write these rows on the host. The call must be a delivering_call.
  void write(std::size_t first, std::size_t count, const std::function<void(T*)>& fill);

  /// Ends the call, waiting only if the result is on the host.
  [[nodiscard]] Array<T> close();

 private:
  runtime::Call& call_;
  Array<T> array_;
};

/// Top-k results that a call fills a few queries at a time. Its methods are as MatrixOutput's.
class NeighborsOutput {
 public:
  NeighborsOutput(runtime::Call& call, Location location, std::size_t queries, std::size_t k,
                  const Neighbors* out);

  [[nodiscard]] compute::Results part(std::size_t first, std::size_t count) const {
    return part(call_, first, count);
  }
  [[nodiscard]] compute::Results part(runtime::Call& call, std::size_t first,
                                      std::size_t count) const;
  void write(std::size_t first, std::size_t count,
             const std::function<void(const compute::Results&)>& fill);
  /// The arrays are complete once the call's work has finished.
  [[nodiscard]] const Neighbors& arrays() const noexcept { return found_; }
  [[nodiscard]] Neighbors close(Plan plan);

 private:
  runtime::Call& call_;
  Neighbors found_;
};

}  // namespace nearfield::index
