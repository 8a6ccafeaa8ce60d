#include "json.h"

#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "imports.h"
#include "json_encoder.h"

namespace nearfield::python {
namespace {

/// The elements of an iterable, in a tuple that no conversion can change.
nb::tuple elements_of(nb::handle value, const char* name, const char* expected) {
  if (PyList_CheckExact(value.ptr())) {
    return nb::tuple(value);
  }
  const nb::object elements = imports().metadata.attr("elements")(value);
  if (elements.is_none()) {
    refuse_argument(name, value, expected);
  }
  return nb::tuple(elements);
}

/// Takes only a string or an integer.
std::optional<std::string> to_plain_id(nb::handle value) {
  if (PyUnicode_Check(value.ptr())) {
    return std::optional<std::string>(utf8_of(value));
  }
  if (PyBool_Check(value.ptr()) || PyIndex_Check(value.ptr()) == 0) {
    return std::nullopt;
  }
  const nb::object digits = nb::steal(PyNumber_ToBase(value.ptr(), 10));
  if (!digits.is_valid()) {
    PyErr_Clear();
    return std::nullopt;
  }
  return to_plain_id(digits);
}

std::string describe_id(nb::handle value) {
  return is_missing(value) ? "missing" : nb::str(imports().describe(value)).c_str();
}

std::string encode_filter(JsonEncoder& encoder, nb::handle value, const char* name) {
  if (!value.is_none() && !is_mapping(value)) {
    refuse_argument(name, value, "a dict");
  }
  try {
    return encoder.encode(value);
  } catch (const Error& error) {
    refuse(name, " has ", error.what());
  }
}

}  // namespace

bool is_mapping(nb::handle value) {
  return PyDict_Check(value.ptr()) || nb::isinstance(value, imports().metadata.attr("Mapping"));
}

std::optional<std::string> to_id(nb::handle value) {
  std::optional<std::string> id = to_plain_id(value);
  if (id || PyList_Check(value.ptr())) {
    return id;
  }
  return to_plain_id(imports().metadata.attr("plain_id")(value));
}

Strings to_ids(nb::handle value, const char* name) {
  if (std::optional<std::string> lone = to_id(value)) {
    return {*std::move(lone)};
  }
  if (is_mapping(value)) {
    refuse_argument(name, value, "a list of ids; a filter goes in where=");
  }
  const nb::tuple elements = elements_of(value, name, "a list of strings or integers");
  Strings ids;
  ids.reserve(elements.size());
  for (const nb::handle element : elements) {
    std::optional<std::string> id = to_id(element);
    if (!id) {
      refuse_row("row", ids.size(), "of ", name, " is ", describe_id(element),
                 ", but an id must be a Unicode string or an integer, or a UUID");
    }
    ids.push_back(*std::move(id));
  }
  return ids;
}

Strings to_ordered_ids(nb::handle value) {
  if (PyAnySet_Check(value.ptr())) {
    refuse_argument(
        "ids", value,
        "ordered, such as a list, so that each has its place beside its vector or metadata");
  }
  return to_ids(value, "ids");
}

Strings to_metadata(nb::handle value, std::size_t count) {
  if (value.is_none()) {
    return {};
  }
  JsonEncoder encoder(JsonEncoder::Purpose::kMetadata);
  const auto encode = [&](nb::handle element, std::size_t row) {
    try {
      return encoder.encode(element);
    } catch (const Error& error) {
      refuse_row("row", row, "has metadata with ", error.what());
    }
  };
  const nb::tuple elements = is_mapping(value)
                                 ? nb::make_tuple(value)
                                 : elements_of(value, "metadata", "a list of dicts, or a table");
  if (elements.size() != count) {
    refuse("there are ", count, " ids, but metadata for ", elements.size());
  }
  Strings texts;
  texts.reserve(count);
  for (const nb::handle element : elements) {
    texts.push_back(encode(element, texts.size()));
  }
  return texts;
}

Strings to_texts(nb::handle value, const char* name) {
  if (PyUnicode_Check(value.ptr())) {
    return {to_text(value, name)};
  }
  const nb::object elements = imports().metadata.attr("elements")(value);
  if (elements.is_none()) {
    refuse_argument(name, value, "a list of strings, or one alone");
  }
  const std::string entry = concat("an entry of ", name);
  Strings texts;
  for (const nb::handle text : elements) {
    texts.push_back(to_text(text, entry.c_str()));
  }
  return texts;
}

std::optional<Strings> to_keys(nb::handle keys) { return unless_none(keys, "keys", to_texts); }

std::string to_filter(nb::handle value, const char* name) {
  JsonEncoder encoder(JsonEncoder::Purpose::kFilter);
  return encode_filter(encoder, value, name);
}

Strings to_filters(const nb::tuple& values, const char* name) {
  JsonEncoder encoder(JsonEncoder::Purpose::kFilter);
  Strings filters;
  filters.reserve(values.size());
  for (const nb::handle value : values) {
    filters.push_back(encode_filter(encoder, value, name));
  }
  return filters;
}

}  // namespace nearfield::python
