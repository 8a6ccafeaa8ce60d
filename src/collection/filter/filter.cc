#include "collection/filter/filter.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "collection/filter/key_parser.h"

namespace nearfield::collection {
namespace {

/// It is private to the LangChain store, and has a null character so that nobody types it.
constexpr std::string_view kDisplacedOperator("$\0displaced", 11);

bool is_operator(std::string_view name) {
  return name.starts_with('$') && name != "$id" && name != "$idNumber" && !is_json_path(name);
}

Condition parse_operand(std::string_view name, dom::element operand) {
  if (!operand.is_object()) {
    refuse("the filter's ", name, " takes whole filters, such as {\"year\": 2020}");
  }
  return parse_filter(dom::object(operand));
}

std::vector<Condition> parse_operands(std::string_view name, dom::element list) {
  if (!list.is_array() || dom::array(list).size() == 0) {
    refuse("the filter's ", name, " needs a list of at least one filter");
  }
  std::vector<Condition> parts;
  for (const dom::element part : dom::array(list)) {
    parts.push_back(parse_operand(name, part));
  }
  return parts;
}

Condition parse_at_least(dom::element operand) {
  std::uint64_t count = 0;
  dom::element list;
  if (operand["count"].get(count) != simdjson::SUCCESS || count == 0 ||
      operand["of"].get(list) != simdjson::SUCCESS || dom::object(operand).size() != 2) {
    refuse(R"(the filter's $atLeast needs {"count": ..., "of": [...]}, with a count of 1 or more)");
  }
  Condition condition = joined(Condition::Kind::kAtLeast, parse_operands("$atLeast", list));
  condition.count = count;
  return condition;
}

/// See Path::is_displaced.
Condition parse_displaced(dom::object keys) {
  std::vector<Condition> parts;
  for (const auto [key, given] : keys) {
    parts.push_back(parse_key(key, {{split_key(key), /*is_displaced=*/true}}, given));
  }
  return joined(Condition::Kind::kAll, std::move(parts));
}

Condition parse_operator(std::string_view name, dom::element operand) {
  using enum Condition::Kind;
  if (name == "$and" || name == "$or") {
    return joined(name == "$and" ? kAll : kAny, parse_operands(name, operand));
  }
  if (name == "$not") {
    return negated(parse_operand(name, operand));
  }
  if (name == "$atLeast") {
    return parse_at_least(operand);
  }
  if (name == "$has") {
    if (!operand.is_string()) {
      refuse("the filter's $has needs the name of a field");
    }
    return {.kind = kField, .field = static_cast<std::string_view>(operand)};
  }
  if (name == kDisplacedOperator && operand.is_object()) {
    return parse_displaced(dom::object(operand));
  }
  refuse("the filter has the unknown operator \"", name,
         "\"; filters are joined by $and, $or, $not and $atLeast, $id is the record's id, "
         "$has tests a field, and a backslash escapes a key's leading $");
}

bool always_holds(const Condition& condition) {
  using enum Condition::Kind;
  const auto sure = std::ranges::count_if(condition.parts, always_holds);
  return (condition.kind == kAll && sure == std::ssize(condition.parts)) ||
         (condition.kind == kAny && sure > 0) ||
         (condition.kind == kAtLeast && std::cmp_greater_equal(sure, condition.count));
}

}  // namespace

Subject subject_of(std::string_view key) {
  return key == "$id"         ? Subject{.kind = Subject::Kind::kId}
         : key == "$idNumber" ? Subject{.kind = Subject::Kind::kIdNumber}
                              : Subject{.path = path_of(key)};
}

bool is_filter_key(std::string_view name) {
  return !is_operator(name) || name == "$and" || name == "$or" || name == "$not" ||
         name == "$atLeast" || name == "$has";
}

Condition parse_filter(dom::object filter) {
  std::vector<Condition> parts;
  for (const auto [key, given] : filter) {
    parts.push_back(is_operator(key) ? parse_operator(key, given)
                                     : parse_key(key, subject_of(key), given));
  }
  return joined(Condition::Kind::kAll, std::move(parts));
}

Filter::Filter(std::string_view text) : root_(parse_filter(parser_.check(text, "the filter"))) {}

bool Filter::is_empty() const noexcept { return always_holds(root_); }

}  // namespace nearfield::collection
