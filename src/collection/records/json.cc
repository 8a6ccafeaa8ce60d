#include "collection/records/json.h"

#include <algorithm>
#include <new>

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

}  // namespace nearfield::collection
