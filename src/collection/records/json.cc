#include "collection/records/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <new>
#include <utility>

#include "base/errors.h"
#include "nearfield/records.h"

namespace nearfield::collection {
namespace {

std::size_t depth_of(dom::element element);

std::size_t depth_of(dom::object object) {
  std::size_t deepest = 0;
  for (const dom::key_value_pair member : object) {
    deepest = std::max(deepest, depth_of(member.value));
  }
  return deepest + 1;
}

std::size_t depth_of(dom::element element) {
  if (!element.is_array()) {
    return element.is_object() ? depth_of(dom::object(element)) : 0;
  }
  std::size_t deepest = 0;
  for (const dom::element one : dom::array(element)) {
    deepest = std::max(deepest, depth_of(one));
  }
  return deepest + 1;
}

[[noreturn]] void refuse_nesting(std::string_view subject) {
  refuse(subject, " is nested deeper than the limit of ", kMaxNesting);
}

template <class Number>
void append_number(std::string& json, Number number) {
  std::array<char, 32> digits{};
  json.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

void append_list(std::string& json, dom::array list) {
  char separator = '[';
  for (const dom::element element : list) {
    json += std::exchange(separator, ',');
    append_json(json, element);
  }
  json += separator == '[' ? "[]" : "]";
}

void append_object(std::string& json, dom::object object) {
  char separator = '{';
  for (const dom::key_value_pair member : object) {
    json += std::exchange(separator, ',');
    append_json_string(json, member.key);
    json += ':';
    append_json(json, member.value);
  }
  json += separator == '{' ? "{}" : "}";
}

}  // namespace

dom::object JsonParser::parse(std::string_view text, std::string_view subject) {
  padded_.resize(std::max(padded_.size(), text.size() + simdjson::SIMDJSON_PADDING));
  std::ranges::copy(text, padded_.begin());
  dom::object object;
  switch (const auto error = parser_.parse(padded_.data(), text.size(), false).get(object)) {
    case simdjson::SUCCESS:
      return object;
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    case simdjson::DEPTH_ERROR:
      refuse_nesting(subject);
    case simdjson::INCORRECT_TYPE:
      refuse(subject, " is not a JSON object");
    default:
      refuse(subject, " is not valid JSON: ", simdjson::error_message(error));
  }
}

dom::object JsonParser::check(std::string_view text, std::string_view subject) {
  const dom::object object = parse(text, subject);
  if (depth_of(object) > kMaxNesting) {
    refuse_nesting(subject);
  }
  return object;
}

void append_json(std::string& json, dom::element value) {
  switch (value.type()) {
    case dom::element_type::BOOL:
      json += static_cast<bool>(value) ? "true" : "false";
      break;
    case dom::element_type::INT64:
      append_number(json, static_cast<std::int64_t>(value));
      break;
    case dom::element_type::UINT64:
      append_number(json, static_cast<std::uint64_t>(value));
      break;
    case dom::element_type::DOUBLE:
      append_json_float(json, static_cast<double>(value));
      break;
    case dom::element_type::STRING:
      append_json_string(json, static_cast<std::string_view>(value));
      break;
    case dom::element_type::ARRAY:
      append_list(json, dom::array(value));
      break;
    case dom::element_type::OBJECT:
      append_object(json, dom::object(value));
      break;
    default:
      json += "null";
  }
}

void append_json_float(std::string& json, double number) {
  const std::size_t start = json.size();
  append_number(json, number);
  if (json.find_first_of(".e", start) == std::string::npos) {
    json += ".0";
  }
}

void append_json_string(std::string& json, std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = R"("\bfnrt)";
  constexpr std::string_view kHex = "0123456789abcdef";
  json += '"';
  std::size_t written = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto code = static_cast<unsigned char>(text[i]);
    if (code >= 0x20 && code != '"' && code != '\\') {
      continue;
    }
    json += text.substr(written, i - written);
    written = i + 1;
    const std::size_t special = kSpecial.find(text[i]);
    json += special != std::string_view::npos
                ? std::string{'\\', kEscapes[special]}
                : std::string{'\\', 'u', '0', '0', kHex[code / 16], kHex[code % 16]};
  }
  json += text.substr(written);
  json += '"';
}

}  // namespace nearfield::collection
