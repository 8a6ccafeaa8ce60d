#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "nearfield/array.h"
#include "nearfield/matrix_view.h"
#include "nearfield/types.h"

namespace nearfield {

namespace detail {
class RowSetImpl;
}  // namespace detail

/// A set of row numbers, held as a bitmap on a corpus's device. Made by Corpus::row_set; it
/// serves any corpus there with no more rows than that one. Copies share the set. Changes and
/// searches take effect in the order of the calls, whatever their streams. Thread-safe.
class RowSet {
 public:
  /// Adds every element of `rows`, a matrix of integers. -1 is ignored, so results feed straight
  /// back. Any other number out of range throws kInvalidArgument in a host array, and is ignored
  /// in a device array.
  void add(const MatrixView& rows, std::optional<Stream> stream = {});
  void remove(const MatrixView& rows, std::optional<Stream> stream = {});
  void clear(std::optional<Stream> stream = {});

  /// One more than the highest row number that the set can hold.
  [[nodiscard]] std::size_t capacity() const noexcept;

 private:
  friend detail::Access;
  explicit RowSet(std::shared_ptr<detail::RowSetImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<detail::RowSetImpl> impl_;
};

}  // namespace nearfield
