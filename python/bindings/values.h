// Converts the values of fields, for writes and queries, and back for records.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "call.h"
#include "nearfield/fields.h"
#include "queries.h"

namespace nearfield::python {

/// Reads the values of one call, and keeps them alive until it ends. Needs the GIL throughout its
/// life, and `call` must outlive it.
class ValueReader {
 public:
  explicit ValueReader(Call& call) : call_(call) {}

  struct Read {
    Values values;
    bool is_single;  ///< Whether it was one value, and not a batch.
  };

  /// Reads values of the kind that `field` takes. `name` is the argument's.
  [[nodiscard]] Read values(nb::handle value, const Field& field, const char* name);

  /// Reads the `vectors` of a write of `count` records: a dict by the fields' names, or what the
  /// field "" gets, or None.
  [[nodiscard]] Vectors vectors(const OwnedCollection& collection, nb::handle value,
                                std::size_t count);

 private:
  [[nodiscard]] FieldValues field_values(nb::handle value, const std::string& name,
                                         const Field& field, std::size_t count);
  [[nodiscard]] std::span<const std::size_t> places(nb::handle numbers);

  Call& call_;
  std::vector<nb::object> held_;
  std::deque<std::vector<std::size_t>> places_;
};

/// A NumPy array, or for a sparse vector an {index: weight} dict.
[[nodiscard]] nb::object stored_to_python(const StoredVector& vector);

}  // namespace nearfield::python
