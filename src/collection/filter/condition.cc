#include "collection/filter/condition.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace nearfield::collection {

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

bool ValueSet::contains(const Value& value) const {
  return (lower.is_included ? value >= lower.value : value > lower.value) &&
         (upper.is_included ? value <= upper.value : value < upper.value) &&
         (!members || std::ranges::binary_search(*members, value)) &&
         std::ranges::all_of(predicates, [&](const Predicate& holds) { return holds(value); });
}

bool Test::passes(const Value& value) const {
  const std::optional<Value> moment = has_date_operand ? moment_of(value) : std::nullopt;
  return moment ? date_moments.contains(*moment) && date_texts.contains(value)
                : values.contains(value);
}

bool Condition::holds(dom::object object) const {
  const auto part_holds = [&](const Condition& part) { return part.holds(object); };
  bool is_found = false;
  switch (kind) {
    case Kind::kAll:
      return std::ranges::all_of(parts, part_holds);
    case Kind::kAny:
      return std::ranges::any_of(parts, part_holds);
    case Kind::kNone:
      return std::ranges::none_of(parts, part_holds);
    case Kind::kAtLeast:
      return std::cmp_greater_equal(std::ranges::count_if(parts, part_holds), count);
    case Kind::kField:
      break;
    case Kind::kTest:
      visit_subject(object, test.subject,
                    [&](const Value& value) { is_found = is_found || test.passes(value); });
      break;
    case Kind::kElement:
      visit_elements(object, test.subject.path, [&](dom::element list, bool /*is_in_list*/) {
        if (!list.is_array()) {
          return;
        }
        for (const dom::element one : dom::array(list)) {
          is_found = is_found || (one.is_object() && parts.front().holds(dom::object(one)));
        }
      });
      break;
  }
  return is_found;
}

Condition as_condition(Test test) {
  const bool is_costly = !test.values.predicates.empty();
  return {.kind = Condition::Kind::kTest, .test = std::move(test), .is_costly = is_costly};
}

Condition joined(Condition::Kind kind, std::vector<Condition> parts) {
  const bool is_costly = std::ranges::any_of(parts, &Condition::is_costly);
  if (is_costly) {
    std::ranges::stable_sort(parts, {}, &Condition::is_costly);
  }
  return {.kind = kind, .parts = std::move(parts), .is_costly = is_costly};
}

Condition negated(Condition condition) {
  std::vector<Condition> parts;
  parts.push_back(std::move(condition));
  return joined(Condition::Kind::kNone, std::move(parts));
}

}  // namespace nearfield::collection
