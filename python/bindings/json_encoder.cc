#include "json_encoder.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "base/errors.h"
#include "imports.h"
#include "ndarray.h"
#include "nearfield/records.h"

namespace nearfield::python {
namespace {

template <class Number, class... Format>
std::string_view print_number(std::span<char> digits, Number number, Format... format) {
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), number, format...).ptr};
}

/// The fast path: whether the value has a built-in type and is not missing.
bool is_ready(PyObject* value) {
  return PyUnicode_Check(value) || PyLong_Check(value) || PyDict_CheckExact(value) ||
         PyList_Check(value) || PyTuple_Check(value) || value == Py_None ||
         (PyFloat_CheckExact(value) && !std::isnan(PyFloat_AsDouble(value)));
}

std::string description_of(nb::handle value) { return nb::str(imports().describe(value)).c_str(); }

}  // namespace

std::optional<std::string_view> utf8_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) {
    PyErr_Clear();
    return std::nullopt;
  }
  return std::string_view(bytes, static_cast<std::size_t>(size));
}

bool is_missing(nb::handle value) {
  return PyFloat_Check(value.ptr()) && std::isnan(PyFloat_AsDouble(value.ptr()));
}

JsonEncoder::JsonEncoder(Purpose purpose)
    : is_filter_(purpose == Purpose::kFilter),
      most_bytes_(is_filter_ ? std::numeric_limits<std::int32_t>::max() : kMaxMetadataBytes),
      narrow_floats_(nb::getattr(imports().metadata, "NARROW_FLOATS")) {}

std::string JsonEncoder::encode(nb::handle value) {
  text_.clear();
  keys_.clear();
  const nb::object converted = convert(value);
  if (converted.is_none() || (!PyDict_Check(converted.ptr()) && is_missing(converted))) {
    return "{}";
  }
  write(converted, 0);
  return text_;
}

nb::object JsonEncoder::convert(nb::handle value) const {
  if (is_numpy_integer(value)) {
    return nb::int_(value);  // As `plain` does, but far quicker, and a batch may have many.
  }
  nb::object converted = nb::borrow(value);
  // An enum's value may need converting in its turn, and an array of objects may hold itself.
  for (std::size_t step = 0; !is_ready(converted.ptr()) && !PyFloat_Check(converted.ptr());
       ++step) {
    if (is_narrow_float(converted) && !std::isnan(PyFloat_AsDouble(converted.ptr()))) {
      break;
    }
    nb::object next = imports().metadata.attr("plain")(converted);
    if (next.is(Py_NotImplemented) || step == kMaxNesting) {
      refuse_here(description_of(converted),
                  ", which is not a JSON value, a time, or a date up to the year 9999");
    }
    converted = std::move(next);
  }
  return converted;
}

bool JsonEncoder::is_narrow_float(nb::handle value) const noexcept {
  return value.type().is(narrow_floats_[0]) || value.type().is(narrow_floats_[1]);
}

double JsonEncoder::shortest_of(nb::handle narrow_float) {
  if (!narrow_float.type().is(narrow_floats_[0])) {
    return nb::cast<double>(imports().metadata.attr("plain")(narrow_float));
  }
  // Equivalent to calling `plain`, but far quicker, and tables often have columns of float32.
  const auto single = static_cast<float>(PyFloat_AsDouble(narrow_float.ptr()));
  const std::string_view text = print_number(digits_, single, std::chars_format::scientific);
  return PyOS_string_to_double(std::string(text).c_str(), nullptr, nullptr);
}

void JsonEncoder::write(nb::handle value, std::size_t depth) {
  PyObject* object = value.ptr();
  if (text_.size() > most_bytes_) {
    refuse("more than the limit of ", most_bytes_, " bytes");
  }
  if (PyUnicode_Check(object)) {
    const std::optional<std::string_view> text = utf8_of(value);
    if (!text) {
      refuse_here("a string with a lone surrogate");
    }
    write_string(*text);
  } else if (value.is_none()) {
    text_ += "null";
  } else if (PyBool_Check(object)) {
    text_ += value.is(Py_True) ? "true" : "false";
  } else if (PyLong_Check(object)) {
    write_integer(value);
  } else if (!PyDict_CheckExact(object) && !PyList_Check(object) && !PyTuple_Check(object)) {
    write_float(PyFloat_Check(object) ? PyFloat_AsDouble(object) : shortest_of(value));
  } else if (depth == kMaxNesting) {
    refuse_here(concat("more levels than the limit of ", kMaxNesting));
  } else if (PyDict_CheckExact(object)) {
    write_object(value, depth + 1);
  } else {
    write_list(value, depth + 1);
  }
}

void JsonEncoder::write_object(nb::handle dict, std::size_t depth) {
  char separator = '{';
  PyObject* name = nullptr;
  PyObject* member = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict.ptr(), &position, &name, &member) != 0;) {
    const nb::object held_name = nb::borrow(name);  // A conversion could change the dict.
    if (!PyUnicode_Check(name)) {
      refuse_here("a key that is " + description_of(name), ", not a string");
    }
    const std::optional<std::string_view> key = utf8_of(name);
    if (!key) {
      refuse_here("the key " + description_of(name), ", which has a lone surrogate");
    }
    keys_.push_back(*key);
    if (is_ready(member)) {
      text_ += std::exchange(separator, ',');
      write_key(*key);
      write(nb::borrow(member), depth);
    } else if (const nb::object value = convert(member); is_filter_ || !is_missing(value)) {
      text_ += std::exchange(separator, ',');
      write_member(*key, value, depth);
    }
    keys_.pop_back();
  }
  text_ += separator == '{' ? "{}" : "}";
}

void JsonEncoder::write_member(std::string_view key, nb::handle value, std::size_t depth) {
  const auto names_area = [](std::string_view outer) {
    return outer == "$near" || outer == "$within";
  };
  if (is_filter_ && is_narrow_float(value) && std::ranges::none_of(keys_, names_area)) {
    write_narrow_condition(key, value);
  } else {
    write_key(key);
    write(value, depth);
  }
}

void JsonEncoder::write_list(nb::handle list_or_tuple, std::size_t depth) {
  PyObject* elements = list_or_tuple.ptr();
  const auto size_of = PyList_Check(elements) ? PyList_Size : PyTuple_Size;
  const auto element_of = PyList_Check(elements) ? PyList_GetItem : PyTuple_GetItem;
  char separator = '[';
  // A conversion could change the list, so its size is read each time.
  for (Py_ssize_t index = 0; index < size_of(elements); ++index) {
    const nb::object element = nb::borrow(element_of(elements, index));
    text_ += std::exchange(separator, ',');
    if (is_ready(element.ptr())) {
      write(element, depth);
    } else if (const nb::object value = convert(element); is_filter_ && is_narrow_float(value)) {
      write_both_readings(value);  // It is a member of $in or $nin.
    } else if (!is_filter_ && is_missing(value)) {
      text_ += "null";
    } else {
      write(value, depth);
    }
  }
  text_ += separator == '[' ? "[]" : "]";
}

/// Writes a condition on a narrow float so that both of its readings count as equal to it. $eq and
/// $ne become $in and $nin. $gte and $lt take the lower reading, and $gt and $lte the higher. If
/// the object then has an operator twice, the filter applies both.
void JsonEncoder::write_narrow_condition(std::string_view key, nb::handle operand) {
  if (key == "$eq" || key == "$ne") {
    text_ += key == "$eq" ? R"("$in":[)" : R"("$nin":[)";
    write_both_readings(operand);
    text_ += ']';
    return;
  }
  write_key(key);
  if (!key.starts_with('$')) {
    text_ += '{';
    write_narrow_condition("$eq", operand);
    text_ += '}';
    return;
  }
  const double shortest = shortest_of(operand);
  const double exact = PyFloat_AsDouble(operand.ptr());
  write_float(key == "$gte" || key == "$lt" ? std::min(shortest, exact)
                                            : std::max(shortest, exact));
}

void JsonEncoder::write_both_readings(nb::handle narrow_float) {
  write_float(shortest_of(narrow_float));
  text_ += ',';
  write_float(PyFloat_AsDouble(narrow_float.ptr()));
}

void JsonEncoder::write_key(std::string_view key) {
  write_string(key);
  text_ += ':';
}

void JsonEncoder::write_string(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  text_ += '"';
  const char* unwritten = text.data();
  for (const char& character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code < 0x20 || character == '"' || character == '\\') {
      text_.append(std::exchange(unwritten, &character + 1), &character);
      text_ += code < 0x20 ? std::string{'\\', 'u', '0', '0', kHex[code / 16], kHex[code % 16]}
                           : std::string{'\\', character};
    }
  }
  text_.append(unwritten, text.data() + text.size() - unwritten);
  text_ += '"';
}

void JsonEncoder::write_integer(nb::handle value) {
  int overflow = 0;
  const std::int64_t small = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) {
    text_ += print_number(digits_, small);
    return;
  }
  const std::uint64_t large = PyLong_AsUnsignedLongLong(value.ptr());
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse_here("an integer of more than 64 bits");
  }
  text_ += print_number(digits_, large);
}

void JsonEncoder::write_float(double value) {
  if (std::isnan(value)) {
    refuse_here("a missing value (NaN, NaT, NA or a null cell)",
                R"(; to find the records that lack a key, use {"$exists": False})");
  }
  if (std::isinf(value)) {
    refuse_here("infinity", ", which JSON cannot represent");
  }
  const std::string_view text = print_number(digits_, value);
  text_ += text;
  if (std::ranges::none_of(text, [](char digit) { return digit == '.' || digit == 'e'; })) {
    text_ += ".0";
  }
}

void JsonEncoder::refuse_here(std::string_view what, std::string_view why) const {
  std::string path;
  for (const std::string_view key : keys_) {
    if (!is_filter_ || !key.starts_with('$')) {
      path += concat(path.empty() ? "" : ".", key);
    }
  }
  refuse(what, path.empty() ? "" : concat(" in \"", path, '"'), why);
}

}  // namespace nearfield::python
