#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "nearfield/array.h"
#include "nearfield/row_filter.h"
#include "tensor.h"

namespace nearfield::python {

/// An array argument. `shape` gives the leading axes of the results.
struct Input {
  MatrixView view{};
  Shape shape{};
};

/// The stream that a call uses if it has no `stream` argument.
struct DefaultStream {
  Stream stream{};
  bool is_chosen_by_user = false;
};

/// Reads the array arguments of one call, and keeps them alive until the call ends. Needs the GIL
/// throughout its life.
///
/// For an array on a GPU, the call's stream first waits for the stream that produced the array.
/// Unless the user chose the call's stream, the destructor then makes the producer's stream wait
/// for the call, so that the producer may safely overwrite the array or read an `out`.
class Call {
 public:
  /// Device arrays are read on `stream`, or on `fallback` if that is None.
  explicit Call(nb::handle stream, DefaultStream fallback = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// The stream to give the library, if the user gave one. The library has the same fallback.
  [[nodiscard]] std::optional<Stream> stream() const noexcept { return stream_; }

  /// Reads a matrix. `dim` is the expected width, or 0. Errors number its rows from `first_row`.
  [[nodiscard]] MatrixView vectors(nb::handle value, std::size_t dim = 0,
                                   std::size_t first_row = 0);

  /// Reads a matrix, or one vector. The Input's shape is (rows,) or (), respectively.
  [[nodiscard]] Input queries(nb::handle value, std::size_t dim, const char* name = "queries");

  /// Reads integers of any shape. The Input has the same shape.
  [[nodiscard]] Input row_numbers(nb::handle value);

  [[nodiscard]] RowFilter filter(nb::handle value, const char* name);

  /// Views a matrix in place, never copying it. The view's owner keeps the array alive.
  [[nodiscard]] MatrixView adopted(nb::handle value);

  /// Reads the `out` argument, which must have the given shape. Returns nothing for None.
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
  std::vector<Producer> producers_;  ///< Only those whose stream is not the call's.
  std::vector<nb::object> held_;
};

}  // namespace nearfield::python
