#include "collection/filter/json_path.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>
#include <utility>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

using PathFunction = JsonPath::Function;

constexpr std::pair<std::string_view, PathFunction> kPathFunctions[] = {
    {".type()", PathFunction::kType},         {".booleans()", PathFunction::kBooleans},
    {".integers()", PathFunction::kIntegers}, {".numbers()", PathFunction::kNumbers},
    {".strings()", PathFunction::kStrings},   {".dates()", PathFunction::kDates},
};

/// Reads a JSONPath from left to right.
class JsonPathParser {
 public:
  explicit JsonPathParser(std::string_view key) : key_(key), rest_(key.substr(1)) {}

  [[nodiscard]] JsonPath parse() && {
    JsonPath path;
    for (const auto& [name, function] : kPathFunctions) {
      if (rest_.ends_with(name)) {
        path.function = function;
        rest_.remove_suffix(name.size());
        break;
      }
    }
    while (!rest_.empty()) {
      path.steps.push_back(skip(".") ? read_name() : read_brackets());
    }
    if (path.steps.empty() || !std::holds_alternative<std::string>(path.steps.front())) {
      refuse("the JSONPath \"", key_, "\" must start with a key, as $.tags[0] does");
    }
    return path;
  }

 private:
  [[nodiscard]] JsonPath::Step read_name() {
    const std::string_view name = rest_.substr(0, rest_.find_first_of(".[]()*?\"'\\"));
    expect(!name.empty());
    rest_.remove_prefix(name.size());
    return std::string(name);
  }

  [[nodiscard]] JsonPath::Step read_brackets() {
    expect(skip("["));
    JsonPath::Step step = skip("*")    ? JsonPath::EachElement()
                          : skip("\"") ? read_quoted("\"")
                          : skip("'")  ? read_quoted("'")
                                       : read_index();
    expect(skip("]"));
    return step;
  }

  /// A backslash escapes the quote, or a backslash.
  [[nodiscard]] JsonPath::Step read_quoted(std::string_view quote) {
    std::string name;
    while (!skip(quote)) {
      expect(skip("\\") ? rest_.starts_with(quote) || rest_.starts_with('\\') : !rest_.empty());
      name += rest_.front();
      rest_.remove_prefix(1);
    }
    return name;
  }

  [[nodiscard]] JsonPath::Step read_index() {
    std::int64_t index = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), index);
    expect(error == std::errc());
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return index;
  }

  bool skip(std::string_view text) {
    const bool is_next = rest_.starts_with(text);
    rest_.remove_prefix(is_next ? text.size() : 0);
    return is_next;
  }

  void expect(bool is_valid) const {
    if (!is_valid) {
      refuse("the JSONPath \"", key_, "\" has a mistake after \"",
             key_.substr(0, static_cast<std::size_t>(rest_.data() - key_.data())),
             R"("; a path takes .name, ["name"], [3] and [*], and may end in .type(), )",
             ".booleans(), .integers(), .numbers(), .strings() or .dates()");
    }
  }

  std::string_view key_;
  std::string_view rest_;
};

/// The last of a repeated key is the one that counts.
std::optional<dom::element> last_member(dom::object object, std::string_view key) {
  std::optional<dom::element> found;
  for (const dom::key_value_pair member : object) {
    if (member.key == key) {
      found = member.value;
    }
  }
  return found;
}

template <class Take>
void follow_steps(dom::element element, std::span<const JsonPath::Step> steps, bool is_in_list,
                  const Take& take) {
  if (steps.empty()) {
    take(element, is_in_list);
  } else if (const auto* key = std::get_if<std::string>(&steps.front())) {
    if (const auto found =
            element.is_object() ? last_member(dom::object(element), *key) : std::nullopt) {
      follow_steps(*found, steps.subspan(1), is_in_list, take);
    }
  } else if (element.is_array()) {
    const dom::array list(element);
    const auto* index = std::get_if<std::int64_t>(&steps.front());
    std::int64_t position = index != nullptr && *index < 0 ? -std::ssize(list) : 0;
    for (const dom::element one : list) {
      if (index == nullptr || position++ == *index) {
        follow_steps(one, steps.subspan(1), is_in_list || index == nullptr, take);
      }
    }
  }
}

template <class Take>
void follow_path(dom::object metadata, std::span<const JsonPath::Step> steps, const Take& take) {
  if (const auto found = last_member(metadata, std::get<std::string>(steps.front()))) {
    follow_steps(*found, steps.subspan(1), /*is_in_list=*/false, take);
  }
}

std::string_view json_type_name(dom::element element) {
  switch (element.type()) {
    case dom::element_type::BOOL:
      return "boolean";
    case dom::element_type::INT64:
    case dom::element_type::UINT64:
      return "integer";
    case dom::element_type::DOUBLE:
      return "float";
    case dom::element_type::STRING:
      return "string";
    case dom::element_type::ARRAY:
      return "list";
    case dom::element_type::OBJECT:
      return "object";
    default:
      return "null";
  }
}

bool is_kept_by(PathFunction function, const Value& value) {
  switch (function) {
    case PathFunction::kBooleans:
      return value.kind == Value::Kind::kBool;
    case PathFunction::kIntegers:
      return value.kind == Value::Kind::kNumber && !value.is_float;
    case PathFunction::kNumbers:
      return value.kind == Value::Kind::kNumber;
    case PathFunction::kStrings:
      return value.kind == Value::Kind::kString;
    case PathFunction::kDates:
      return moment_of(value).has_value();
    default:
      return true;
  }
}

}  // namespace

JsonPath JsonPath::parse(std::string_view key) { return JsonPathParser(key).parse(); }

void JsonPath::visit_elements(dom::object metadata,
                              const std::function<void(dom::element, bool)>& take) const {
  follow_path(metadata, steps, take);
}

void JsonPath::visit_values(dom::object metadata, const std::function<void(Value)>& take) const {
  const auto offer = [&](dom::element element) {
    Value value = value_of(element);
    value.is_plain_text = function == Function::kStrings;
    if (is_kept_by(function, value)) {
      take(value);
    }
  };
  follow_path(metadata, steps, [&](dom::element found, bool /*is_in_list*/) {
    if (function == Function::kType) {
      take(string_value(json_type_name(found)));
    } else if (found.is_array() && dom::array(found).size() > 0) {
      for (const dom::element element : dom::array(found)) {
        offer(element);
      }
    } else {
      offer(found);
    }
  });
}

}  // namespace nearfield::collection
