#include "properties.h"

#include <optional>
#include <string>

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "json.h"
#include "json_encoder.h"

namespace nearfield::python {
namespace {

/// Converts a value as in metadata. None and a missing value give nothing.
std::optional<std::string> property_as_json(const std::string& name, nb::handle value) {
  try {
    // Within a list, a missing value is null.
    const std::string list =
        JsonEncoder(JsonEncoder::Purpose::kMetadata).encode(nb::make_tuple(value));
    return list == "[null]" ? std::nullopt : std::optional(list.substr(1, list.size() - 2));
  } catch (const Error& error) {
    refuse("the property \"", name, "\" has ", error.what());
  }
}

hint::Result<"dict[str, typing.Any]"> get_properties(const OwnedCollection& self) {
  const nb::object loads = nb::module_::import_("json").attr("loads");
  nb::dict properties;
  for (const auto& [name, json] : without_gil([&] { return self->properties(); })) {
    properties[nb::str(name.data(), name.size())] = loads(nb::str(json.data(), json.size()));
  }
  return properties;
}

void set_property(OwnedCollection& self, hint::Str name, nb::handle value, hint::Seconds timeout) {
  const std::string own_name = to_text(name, "name");
  const std::optional<std::string> json = property_as_json(own_name, value);
  const CallOptions options{.timeout = to_timeout(timeout), .interrupt = check_signals};
  without_gil([&] { self->set_property(own_name, json, options); });
}

}  // namespace

Properties to_properties(nb::handle value) {
  Properties properties;
  if (value.is_none()) {
    return properties;
  }
  if (!is_mapping(value)) {
    refuse_argument("properties", value, "a dict");
  }
  for (const nb::handle key : value) {
    const std::string name = to_text(key, "a property's name");
    if (const std::optional<std::string> json = property_as_json(name, value[key])) {
      properties[name] = *json;
    }
  }
  return properties;
}

void bind_properties(CollectionClass& collection) {
  collection
      .def("properties", get_properties,
           "Return the values that an application keeps with the collection, by name.")
      .def("set_property", set_property, parameter("name"), parameter("value"), nb::kw_only(),
           option("timeout"),
           "Keep a small value with the collection, converted as metadata is. None removes it.");
}

}  // namespace nearfield::python
