#include "collection/filter/operators.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"

namespace nearfield::collection {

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

void require_bound(Test& test, const ValueSet::Bound& operand, bool above) {
  test.values.keep_side(operand, above);
  if (const std::optional<Value> moment = moment_of(operand.value)) {
    test.date_moments.keep_side({*moment, operand.is_included}, above);
    test.has_date_operand = true;
  } else {
    test.date_texts.keep_side(operand, above);
  }
}

void require_prefix(Test& test, std::string_view prefix) {
  const auto end =
      std::make_shared<std::string>(concat(prefix, '\xFF'));  // No UTF-8 has that byte.
  for (ValueSet* set : {&test.values, &test.date_texts}) {
    set->keep_side({string_value(prefix), true}, /*above=*/true);
    set->keep_side({string_value(*end), false, end}, /*above=*/false);
  }
}

void require_text(Test& test, const std::function<bool(std::string_view)>& predicate) {
  for (ValueSet* set : {&test.values, &test.date_texts}) {
    set->keep_side({string_value(""), true}, /*above=*/true);
    set->predicates.emplace_back([predicate](const Value& value) { return predicate(value.text); });
  }
}

void require_other_value(Test& test, std::vector<Value> operands) {
  // A date is listed both as a moment and as text, for the values that are plain text.
  for (std::size_t i = 0, count = operands.size(); i < count; ++i) {
    if (const std::optional<Value> moment = moment_of(operands[i])) {
      operands.push_back(*moment);
    }
  }
  std::ranges::sort(operands);
  for (ValueSet* set : {&test.values, &test.date_texts}) {
    set->predicates.emplace_back([operands](const Value& value) {
      return value.kind != Value::Kind::kContainer &&
             !std::ranges::binary_search(operands, comparable(value));
    });
  }
}

void require_remainder(Test& test, std::int64_t divisor, std::int64_t remainder) {
  for (ValueSet* set : {&test.values, &test.date_texts}) {
    set->keep_side({{Value::Kind::kNumber, -0x1p63}, true}, /*above=*/true);
    set->keep_side({{Value::Kind::kNumber, 0x1p64}, false}, /*above=*/false);
    set->predicates.emplace_back([=](const Value& value) {
      return std::trunc(value.number) == value.number && remainder_of(value, divisor) == remainder;
    });
  }
}

void require_area(Test& test, Area area) {
  test.values.keep_side({{Value::Kind::kNumber, area.south}, true}, /*above=*/true);
  // A value's remainder sorts before its text, so this bound is past every longitude.
  test.values.keep_side({{Value::Kind::kNumber, area.north, 1}, false}, /*above=*/false);
  test.values.predicates.emplace_back([contains = std::move(area.contains)](const Value& value) {
    return contains(point_in(value));
  });
}

}  // namespace nearfield::collection
