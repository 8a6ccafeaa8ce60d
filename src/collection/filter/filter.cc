#include "collection/filter/filter.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

using Kind = Condition::Kind;

Condition as_condition(Test test) { return {.kind = Kind::kTest, .test = std::move(test)}; }

Condition negated(Condition condition) {
  Condition negation{.kind = Kind::kNone};
  negation.parts.push_back(std::move(condition));
  return negation;
}

/// Narrows a test to the values that equal one of the operands.
void require_member(Test& test, std::vector<Value> operands) {
  std::vector<Value> moments;
  for (const Value& operand : operands) {
    if (const std::optional<Value> moment = moment_of(operand)) {
      moments.push_back(*moment);
      test.has_date_operand = true;
    }
  }
  test.values.keep_members(std::move(operands));
  test.date_moments.keep_members(std::move(moments));  // No other operand can equal a date.
}

/// Narrows a test to the values that are above the operand, or else below it.
void require_bound(Test& test, const ValueSet::Bound& operand, bool above) {
  test.values.keep_side(operand, above);
  if (const std::optional<Value> moment = moment_of(operand.value)) {
    test.date_moments.keep_side({*moment, operand.is_included}, above);
    test.has_date_operand = true;
  } else {
    test.date_texts.keep_side(operand, above);
  }
}

/// Parses the operators on one key. A new operator is added in `apply`.
class KeyParser {
 public:
  explicit KeyParser(std::string_view key, bool is_displaced = false)
      : key_(key), comparisons_{.path = {split_key(key), is_displaced}} {}

  [[nodiscard]] Condition parse(dom::element given) && {
    if (!given.is_object()) {
      apply("$eq", given);
    } else if (dom::object(given).size() == 0) {
      refuse_here("has {}, but needs a value or an operator");
    } else {
      for (const auto [name, operand] : dom::object(given)) {
        apply(name, operand);
      }
    }
    if (compares_) {
      all_.parts.push_back(as_condition(std::move(comparisons_)));
    }
    return std::move(all_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_here(const Parts&... parts) const {
    refuse("the filter on \"", key_, "\" ", parts...);
  }

  void apply(std::string_view name, dom::element operand) {
    if (name == "$eq" || name == "$in") {
      require_member(comparisons_, members(name, operand));
      compares_ = true;
    } else if (name == "$ne" || name == "$nin") {
      Test equals{.path = comparisons_.path};
      require_member(equals, members(name, operand));
      all_.parts.push_back(negated(as_condition(std::move(equals))));
    } else if (name == "$gt" || name == "$gte" || name == "$lt" || name == "$lte") {
      require_bound(comparisons_, {scalar(name, operand), name.ends_with('e')}, name[1] == 'g');
      compares_ = true;
    } else if (name == "$exists") {
      if (!operand.is_bool()) {
        refuse_here("needs true or false for $exists");
      }
      Condition exists = as_condition({.path = comparisons_.path});
      all_.parts.push_back(static_cast<bool>(operand) ? std::move(exists)
                                                      : negated(std::move(exists)));
    } else {
      refuse_here("has the unknown operator \"", name,
                  "\"; a key takes $eq, $ne, $gt, $gte, $lt, $lte, $in, $nin and $exists, "
                  "and a dot reaches into an object");
    }
  }

  [[nodiscard]] Value scalar(std::string_view name, dom::element operand) const {
    const Value value = value_of(operand);
    if (value.kind == Value::Kind::kContainer) {
      refuse_here("compares with a list or an object, but ", name,
                  " takes strings, numbers, booleans and null; for one of several, use $in");
    }
    return value;
  }

  [[nodiscard]] std::vector<Value> members(std::string_view name, dom::element operand) const {
    if (!name.ends_with("in")) {
      return {scalar(name, operand)};
    }
    if (!operand.is_array()) {
      refuse_here("needs a list for ", name);
    }
    std::vector<Value> values;
    for (const dom::element element : dom::array(operand)) {
      values.push_back(scalar(name, element));
    }
    return values;
  }

  std::string_view key_;
  Test comparisons_;  ///< One and the same value must meet them all.
  bool compares_ = false;
  Condition all_;
};

Condition parse_filter(dom::object filter);

Condition parse_operand(std::string_view name, dom::element operand) {
  if (!operand.is_object()) {
    refuse("the filter's ", name, " takes whole filters, such as {\"year\": 2020}");
  }
  return parse_filter(dom::object(operand));
}

/// See Path::is_displaced.
Condition parse_displaced(dom::object keys) {
  Condition all;
  for (const auto [key, given] : keys) {
    all.parts.push_back(KeyParser(key, /*is_displaced=*/true).parse(given));
  }
  return all;
}

Condition parse_operator(std::string_view name, dom::element operand) {
  if (name == "$not") {
    return negated(parse_operand(name, operand));
  }
  if (name == "$displaced" && operand.is_object()) {
    return parse_displaced(dom::object(operand));
  }
  if (name != "$and" && name != "$or") {
    refuse(
        "the filter has the unknown operator \"", name,
        "\"; filters are joined by $and, $or and $not, and a backslash escapes a key's leading $");
  }
  if (!operand.is_array() || dom::array(operand).size() == 0) {
    refuse("the filter's ", name, " needs a list of at least one filter");
  }
  Condition joined{.kind = name == "$and" ? Kind::kAll : Kind::kAny};
  for (const dom::element part : dom::array(operand)) {
    joined.parts.push_back(parse_operand(name, part));
  }
  return joined;
}

Condition parse_filter(dom::object filter) {
  Condition all;
  for (const auto [key, given] : filter) {
    all.parts.push_back(key.starts_with('$') ? parse_operator(key, given)
                                             : KeyParser(key).parse(given));
  }
  return all;
}

bool always_holds(const Condition& condition) {
  return condition.kind == Kind::kAll
             ? std::ranges::all_of(condition.parts, always_holds)
             : condition.kind == Kind::kAny && std::ranges::any_of(condition.parts, always_holds);
}

}  // namespace

void ValueSet::keep_members(std::vector<Value> values) {
  std::ranges::sort(values);
  if (const auto& earlier = members) {
    std::erase_if(values,
                  [&](const Value& value) { return !std::ranges::binary_search(*earlier, value); });
  }
  members = std::move(values);
}

void ValueSet::keep_side(const Bound& bound, bool above) {
  constexpr double kFarthest = std::numeric_limits<double>::infinity();
  const Bound end_of_kind{{bound.value.kind, above ? kFarthest : -kFarthest}, false};
  const Bound& from = above ? bound : end_of_kind;
  const Bound& to = above ? end_of_kind : bound;
  if (from.value > lower.value || (from.value == lower.value && !from.is_included)) {
    lower = from;
  }
  if (to.value < upper.value || (to.value == upper.value && !to.is_included)) {
    upper = to;
  }
}

Filter::Filter(std::string_view text) : root_(parse_filter(parser_.check(text, "the filter"))) {}

bool Filter::is_empty() const noexcept { return always_holds(root_); }

}  // namespace nearfield::collection
