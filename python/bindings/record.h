#pragma once

#include <nanobind/nanobind.h>

#include "arguments.h"

namespace nearfield::python {

/// The values of an object's properties, in the order in which they were bound.
inline nb::dict fields_of(nb::handle record) {
  nb::dict fields;
  for (const nb::handle item : record.type().attr("__dict__").attr("items")()) {
    if (nb::isinstance(item[1], nb::handle(&PyProperty_Type))) {
      fields[item[0]] = nb::getattr(record, item[0]);
    }
  }
  return fields;
}

inline nb::tuple values_of(nb::handle record) { return nb::tuple(fields_of(record).values()); }

/// For a class whose constructor takes its properties in order.
inline nb::tuple reduce_record(nb::handle record) {
  return nb::make_tuple(record.type(), values_of(record));
}

inline nb::str print_record(nb::handle record) {
  nb::list parts;
  for (const auto [name, value] : fields_of(record)) {
    parts.append(nb::str("{}={!r}").format(name, value));
  }
  return nb::str("{}({})").format(record.type().attr("__name__"),
                                  nb::str(", ").attr("join")(parts));
}

inline bool equal_records(nb::handle record, nb::handle other) {
  return record.type().is(other.type()) && values_of(record).equal(values_of(other));
}

/// A class that prints, compares and hashes by its properties, as a frozen dataclass does.
template <class T>
nb::class_<T> record(nb::module_& module, const char* name, const char* doc) {
  return nb::class_<T>(module, name, doc)
      .def("__repr__", print_record)
      .def("__eq__", equal_records, parameter("other"))
      .def("__hash__", [](nb::handle self) { return nb::hash(print_record(self)); });
}

}  // namespace nearfield::python
