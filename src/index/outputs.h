// Makes the arrays that calls return, and orders their use across streams.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "index/access.h"
#include "nearfield/search.h"
#include "runtime/call.h"

namespace nearfield::detail {

/// Thread-safe.
class ArrayMemory {
 public:
  explicit ArrayMemory(std::shared_ptr<const void> owner) : owner_(std::move(owner)) {}

  /// Orders `call`, which will write the memory, after its last writer and its readers.
  void begin_write(runtime::Call& call) const;
  void end_write(compute::EventPtr written);
  [[nodiscard]] compute::EventPtr written() const;

  /// Orders a reader's stream after the last writer.
  void order_before(Stream stream) const;
  /// Notes a reader whose stream is unknown.
  void expect_any_reader() const;

 private:
  std::shared_ptr<const void> owner_;
  mutable std::mutex mutex_;
  compute::EventPtr written_;
  mutable std::optional<Stream> reader_;
  mutable bool has_other_readers_ = false;
};

}  // namespace nearfield::detail

namespace nearfield::index {

/// Whether a caller can do anything with an array there.
[[nodiscard]] inline bool is_open_to_callers(Location location) noexcept {
  return location.kind != Location::Kind::kVulkan;
}

/// Where the results of a call on `device` go, given where its input and its `out` are.
[[nodiscard]] Location output_location(const compute::Device& device, Output output, Location input,
                                       std::optional<Location> out);

/// Whether a call with these takes or gives an array on a GPU, if it has a GPU.
[[nodiscard]] inline bool involves_device(Location input, Output output,
                                          std::optional<Location> out) {
  return !input.is_host() || output == Output::kDevice || !out.value_or(Location{}).is_host();
}

/// A call that only delivers results to `location`, which is the host or `front`'s memory.
[[nodiscard]] runtime::Call delivering_call(compute::Device& front, Location location,
                                            std::optional<Stream> stream,
                                            Cancellation& cancellation);

/// Uninitialised memory on the call's device or on the host.
[[nodiscard]] compute::Buffer allocate_at(Location location, compute::Device& device,
                                          std::size_t size);

template <class T>
[[nodiscard]] Array<T> make_array(compute::Device& device, Location location, std::size_t rows,
                                  std::size_t cols) {
  const compute::Buffer buffer = allocate_at(location, device, rows * cols * sizeof(T));
  return detail::Access::make<Array<T>>(std::make_shared<detail::ArrayMemory>(buffer.owner()),
                                        buffer.address<T>(), rows, cols, location);
}

/// A float matrix that a call fills part by part: `out` if given, else a new one.
class MatrixOutput {
 public:
  MatrixOutput(runtime::Call& call, Location location, std::size_t rows, std::size_t cols,
               const Array<float>* out);

  /// Where the device writes these rows in `call`: the constructor's, or one that runs beside it.
  [[nodiscard]] compute::Buffer part(runtime::Call& call, std::size_t first, std::size_t count);

  /// Has the host write them instead. The call is on the CPU unless the matrix is on its GPU.
  void write(std::size_t first, std::size_t count, const std::function<void(float*)>& fill);

  /// Ends the call, waiting only if the result is on the host.
  [[nodiscard]] Array<float> close();

 private:
  runtime::Call& call_;
  Array<float> array_;
};

/// The same for ranked results.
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
  /// They are complete once the call's work has finished.
  [[nodiscard]] const Neighbors& arrays() const noexcept { return found_; }
  [[nodiscard]] Neighbors close(Plan plan);

 private:
  runtime::Call& call_;
  Neighbors found_;
};

[[nodiscard]] inline std::optional<Location> location_of(const Neighbors* out) {
  return out != nullptr ? std::optional(out->rows.location()) : std::nullopt;
}
[[nodiscard]] inline std::optional<Location> location_of(const Array<float>* out) {
  return out != nullptr ? std::optional(out->location()) : std::nullopt;
}

}  // namespace nearfield::index
