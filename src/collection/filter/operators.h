// What the operators of a key require of its values. Each function narrows a test, so that one and
// the same value must meet all of them.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "collection/filter/condition.h"

namespace nearfield::collection {

/// The value equals one of the operands.
void require_member(Test& test, std::vector<Value> operands);
/// The value is no list or object, and equals none of the operands. Unlike $nin, that holds for a
/// list that has one of the operands too.
void require_other_value(Test& test, std::vector<Value> operands);
/// The value is above the operand, or else below it.
void require_bound(Test& test, const ValueSet::Bound& operand, bool above);
/// The value is a whole number that leaves this remainder. `divisor` is not 0.
void require_remainder(Test& test, std::int64_t divisor, std::int64_t remainder);

/// The value is a string that begins with the prefix, which must outlive the test. This function
/// and the next take dates as text.
void require_prefix(Test& test, std::string_view prefix);
/// The value is a string that meets the predicate.
void require_text(Test& test, const std::function<bool(std::string_view)>& predicate);

/// The value, which is of Subject::Kind::kPoints, is in the area.
void require_area(Test& test, Area area);

}  // namespace nearfield::collection
