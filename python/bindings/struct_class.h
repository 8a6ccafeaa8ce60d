#pragma once

#include <nanobind/nanobind.h>

#include "arguments.h"
#include "module.h"

namespace nearfield::python {

/// The values of an object's properties, in the order in which they were bound.
inline nb::dict fields_of(nb::handle self) {
  nb::dict fields;
  for (const nb::handle item : self.type().attr("__dict__").attr("items")()) {
    if (nb::isinstance(item[1], nb::handle(&PyProperty_Type))) {
      fields[item[0]] = nb::getattr(self, item[0]);
    }
  }
  return fields;
}

inline nb::tuple values_of(nb::handle self) { return nb::tuple(fields_of(self).values()); }

/// __reduce__, for a class whose constructor takes its properties in order.
inline nb::tuple reduce_struct(nb::handle self) {
  return nb::make_tuple(self.type(), values_of(self));
}

inline nb::str print_struct(nb::handle self) {
  nb::list parts;
  for (const auto [name, value] : fields_of(self)) {
    parts.append(nb::str("{}={!r}").format(name, value));
  }
  return nb::str("{}({})").format(self.type().attr("__name__"), nb::str(", ").attr("join")(parts));
}

inline bool equal_structs(nb::handle self, nb::handle other) {
  return self.type().is(other.type()) && values_of(self).equal(values_of(other));
}

/// Binds a class that prints, compares and hashes by its properties, as a frozen dataclass does.
template <class T>
nb::class_<T> struct_class(nb::module_& module, const char* name, const char* doc) {
  return final_class<T>(module, name, doc)
      .def("__repr__", print_struct)
      .def("__eq__", equal_structs, parameter("other"))
      .def("__hash__", [](nb::handle self) { return nb::hash(print_struct(self)); });
}

}  // namespace nearfield::python
