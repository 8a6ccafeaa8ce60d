#include "server/qdrant/wire/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "collection/records/json.h"

namespace nearfield::server::qdrant {
namespace {

/// A thread keeps a parser for texts up to this size, so that they allocate less.
constexpr std::size_t kSmallTextBytes = std::size_t{1} << 20;

/// Each item of a list has a copy of the list's place, so a long place keeps only its end.
std::string shortened_place(std::string place) {
  constexpr std::size_t kMaxBytes = 120;
  if (place.size() <= kMaxBytes) {
    return place;
  }
  const auto is_continuation = [](char byte) { return (byte & 0xc0) == 0x80; };
  const auto start = std::find_if_not(place.end() - kMaxBytes, place.end(), is_continuation);
  return std::string("...").append(start, place.end());
}

template <class Number>
void append_number(std::string& json, Number value) {
  std::array<char, 32> digits{};
  json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

template <class Float>
void append_float(std::string& json, Float value) {
  using Limits = std::numeric_limits<Float>;
  const std::size_t start = json.size();
  append_number(json, std::isnan(value) ? 0 : std::clamp(value, Limits::lowest(), Limits::max()));
  if (json.find_first_of(".e", start) == std::string::npos) {
    json += ".0";
  }
}

}  // namespace

bool Json::boolean() const {
  if (!is_boolean()) {
    refuse("must be true or false");
  }
  return element_.get_bool().value_unsafe();
}

double Json::number() const {
  if (!is_number()) {
    refuse("must be a number");
  }
  return element_.get_double().value_unsafe();
}

std::uint64_t Json::whole(std::uint64_t least, std::uint64_t most) const {
  std::uint64_t value = 0;
  if (element_.get(value) != simdjson::SUCCESS || value < least || value > most) {
    const bool has_most = most != std::numeric_limits<std::uint64_t>::max();
    refuse("must be a whole number, ",
           has_most ? concat("from ", least, " to ", most) : concat(least, " or more"));
  }
  return value;
}

std::string_view Json::text() const {
  if (!is_text()) {
    refuse("must be a string");
  }
  return element_.get_string().value_unsafe();
}

std::size_t Json::choice(std::initializer_list<std::string_view> names) const {
  const auto* const found = std::ranges::find(names, text());
  if (found == names.end()) {
    std::string all;
    for (const std::string_view name : names) {
      all += concat(all.empty() ? "" : ", ", name);
    }
    refuse("is ", dump(), ", but nearfield supports only: ", all);
  }
  return static_cast<std::size_t>(found - names.begin());
}

dom::array Json::list() const {
  if (!is_list()) {
    refuse("must be a list");
  }
  return element_.get_array().value_unsafe();
}

dom::object Json::object() const {
  if (!is_object()) {
    refuse("must be an object");
  }
  return element_.get_object().value_unsafe();
}

std::vector<Json> Json::items() const {
  std::vector<Json> values;
  for (const dom::element item : list()) {
    values.emplace_back(item, place_ + '[' + std::to_string(values.size()) + ']');
  }
  return values;
}

std::size_t Json::append_floats(std::vector<float>& floats) const {
  const std::size_t start = floats.size();
  const dom::array numbers = list();
  if (start == 0) {
    floats.reserve(numbers.size());
  }
  for (const dom::element item : numbers) {
    double value = 0;
    if (item.get(value) != simdjson::SUCCESS || !std::isfinite(static_cast<float>(value))) {
      refuse("must have only numbers that fit in a float32, but element ", floats.size() - start,
             " is not one");
    }
    floats.push_back(static_cast<float>(value));
  }
  return floats.size() - start;
}

std::string Json::place_of(std::string_view key) const {
  return shortened_place(place_.empty() ? std::string(key) : (place_ + '.').append(key));
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> values;
  for (const auto [key, value] : object()) {
    values.emplace_back(key, Json(value, place_of(key)));
  }
  return values;
}

std::optional<Json> Json::find(std::string_view key) const {
  std::optional<dom::element> value;
  for (const dom::key_value_pair member : object()) {
    if (member.key == key && std::exchange(value, member.value)) {
      refuse("has \"", key, "\" twice");
    }
  }
  if (!value || value->is_null()) {
    return std::nullopt;
  }
  return Json(*value, place_of(key));
}

Json Json::at(std::string_view key) const {
  std::optional<Json> value = find(key);
  if (!value) {
    refuse("must have \"", key, '"');
  }
  return *std::move(value);
}

void Json::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto [key, value] : object()) {
    if (!value.is_null() && std::ranges::find(keys, key) == keys.end()) {
      refuse("has \"", key, "\", which nearfield does not support there");
    }
  }
}

std::string Json::dump() const { return JsonWriter().value(element_).take(); }

JsonDocument::JsonDocument(std::string_view text) {
  thread_local dom::parser kept;
  dom::parser own;
  dom::parser& parser = text.size() <= kSmallTextBytes ? kept : own;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != kMaxDepth) {
    error = parser.allocate(text.size(), kMaxDepth);
  }
  if (error == simdjson::SUCCESS) {
    error = parser.parse_into_document(document_, text.data(), text.size()).error();
  }
  if (error == simdjson::MEMALLOC) {
    fail(ErrorCode::kOutOfMemory, "there is no memory to parse ", text.size(), " bytes of JSON");
  } else if (error == simdjson::DEPTH_ERROR) {
    refuse("the request's body nests more than ", kMaxDepth, " deep");
  } else if (error != simdjson::SUCCESS) {
    refuse("the request's body is not JSON: ", simdjson::error_message(error));
  }
}

void JsonWriter::separate() {
  if (!json_.empty() && json_.back() != '{' && json_.back() != '[' && json_.back() != ':') {
    json_ += ',';
  }
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  json_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  json_ += bracket;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  json_ += ':';
  return *this;
}

JsonWriter& JsonWriter::whole(std::uint64_t value) {
  separate();
  append_number(json_, value);
  return *this;
}

JsonWriter& JsonWriter::number(float value) {
  separate();
  append_float(json_, value);
  return *this;
}

JsonWriter& JsonWriter::number(double value) {
  separate();
  append_float(json_, value);
  return *this;
}

JsonWriter& JsonWriter::numbers(std::span<const float> values) {
  begin_list();
  for (const float element : values) {
    number(element);
  }
  return end_list();
}

JsonWriter& JsonWriter::text(std::string_view value) {
  separate();
  collection::append_json_string(json_, value);
  return *this;
}

JsonWriter& JsonWriter::value(dom::element element) {
  separate();
  collection::append_json(json_, element);
  return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  json_ += json;
  return *this;
}

}  // namespace nearfield::server::qdrant
