#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "nearfield/array.h"
#include "nearfield/row_filter.h"
#include "tensor.h"

namespace nearfield::python {

/// An array argument, and the axes that its results inherit.
struct Input {
  MatrixView view{};
  Shape shape{};
};

/// The stream of a call that is given none.
struct DefaultStream {
  Stream stream{};
  bool is_chosen_by_user = false;
};

/// Reads the array arguments of one call, keeps them alive for its length, and orders the call's
/// stream after the producers of those that are on a GPU. Unless the user chose that stream, it
/// ends by ordering the producers' streams after the call, so that they may overwrite the arrays or
/// read an `out`. Needs the GIL throughout its life.
class Call {
 public:
  /// Device arrays are read on `stream`, or on `fallback` if that is None.
  explicit Call(nb::handle stream, DefaultStream fallback = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// The stream to give the library. It has the same fallback.
  [[nodiscard]] std::optional<Stream> stream() const noexcept { return stream_; }

  /// A matrix. `dim` is the width expected or 0, and errors number its rows from `first_row`.
  [[nodiscard]] MatrixView vectors(nb::handle value, std::size_t dim = 0,
                                   std::size_t first_row = 0);

  /// A matrix, or one row by itself. The shape is (rows,) or ().
  [[nodiscard]] Input queries(nb::handle value, std::size_t dim, const char* name = "queries");

  /// Integers in any shape, which is the Input's.
  [[nodiscard]] Input row_numbers(nb::handle value);

  [[nodiscard]] RowFilter filter(nb::handle value, const char* name);

  /// A matrix where it lies, never a copy, with an owner.
  [[nodiscard]] MatrixView adopted(nb::handle value);

  /// The `out` argument, which must have the given shape; nothing for None.
  [[nodiscard]] std::optional<Array<float>> out(nb::handle value, const Shape& shape);

  [[nodiscard]] Progress progress(nb::handle value);

 private:
  /// The current stream of the library that an array came from.
  struct Producer {
    Location location;
    Stream stream;
  };

  [[nodiscard]] Stream device_stream() const noexcept { return stream_.value_or(fallback_.stream); }
  void note_producer(nb::handle value, nb::handle capsule, const char* name);
  std::optional<Tensor> view_directly(nb::handle value);
  Tensor view_converted(nb::object converted, const char* name);
  template <class... Arguments>
  nb::object convert(const char* function, nb::handle value, const char* name,
                     Arguments... arguments);
  Tensor numbers(nb::handle value, const char* name, std::size_t dim, std::size_t first_row);
  Tensor in_place(nb::handle value, const char* name);

  std::optional<Stream> stream_;
  DefaultStream fallback_;
  std::vector<Producer> producers_;  ///< Those on other streams than the call's.
  std::vector<nb::object> held_;
};

}  // namespace nearfield::python
