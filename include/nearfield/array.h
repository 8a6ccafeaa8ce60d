#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "nearfield/matrix_view.h"
#include "nearfield/types.h"

namespace nearfield {

namespace detail {

/// Lets the implementation reach inside the public classes. Nothing in `detail` is public.
struct Access;

/// The memory behind an Array, and the device work that fills it.
class ArrayMemory;

[[nodiscard]] std::shared_ptr<ArrayMemory> borrow(const MatrixView& view);
[[nodiscard]] std::pair<std::shared_ptr<ArrayMemory>, void*> download(const ArrayMemory& memory,
                                                                      const MatrixView& view);
void order_before(const ArrayMemory& memory, Stream stream);
void require_host(Location location);

}  // namespace detail

/// A row-major matrix of results, on the host or on a GPU. Copies share the memory. An array on a
/// GPU may still be being written: see order_before and to_host.
template <class T>
class Array {
 public:
  Array() = default;

  /// Wraps the caller's memory, to be passed as `out`. MatrixView's rules on lifetime apply.
  [[nodiscard]] static Array borrow(T* data, std::size_t rows, std::size_t cols,
                                    Location location = {},
                                    const std::shared_ptr<const void>& owner = {}) {
    MatrixView view = MatrixView::of(data, rows, cols, location);
    view.owner = owner;
    return Array(detail::borrow(view), data, rows, cols, location);
  }

  [[nodiscard]] std::size_t rows() const noexcept { return rows_; }
  [[nodiscard]] std::size_t cols() const noexcept { return cols_; }
  [[nodiscard]] std::size_t size() const noexcept { return rows_ * cols_; }
  [[nodiscard]] Location location() const noexcept { return location_; }

  /// The first element. For an array on a GPU, this is a device address.
  [[nodiscard]] T* data() const noexcept { return data_; }

  /// All elements. Throws kInvalidArgument for an array on a GPU, as do row() and operator().
  [[nodiscard]] std::span<T> span() const {
    detail::require_host(location_);
    return {data_, size()};
  }
  [[nodiscard]] std::span<T> row(std::size_t index) const {
    return span().subspan(index * cols_, cols_);
  }
  [[nodiscard]] T& operator()(std::size_t index, std::size_t col) const { return row(index)[col]; }

  /// This array as input to another call. If that call runs on another stream than the one that
  /// made the array, call order_before first.
  [[nodiscard]] MatrixView view() const {
    MatrixView view = MatrixView::of(data_, rows_, cols_, location_);
    view.owner = memory_;
    return view;
  }

  /// Makes later work on `stream` wait until the array is written. The host does not wait.
  void order_before(Stream stream) const {
    if (!location_.is_host()) {
      detail::order_before(*memory_, stream);
    }
  }

  /// Waits until the array is written and copies it to the host, unless it is there already.
  [[nodiscard]] Array to_host() const {
    if (location_.is_host()) {
      return *this;
    }
    auto [memory, data] = detail::download(*memory_, view());
    return Array(std::move(memory), static_cast<T*>(data), rows_, cols_, Location{});
  }

 private:
  friend detail::Access;

  Array(std::shared_ptr<detail::ArrayMemory> memory, T* data, std::size_t rows, std::size_t cols,
        Location location)
      : memory_(std::move(memory)), data_(data), rows_(rows), cols_(cols), location_(location) {}

  std::shared_ptr<detail::ArrayMemory> memory_;
  T* data_ = nullptr;
  std::size_t rows_ = 0;
  std::size_t cols_ = 0;
  Location location_;
};

}  // namespace nearfield
