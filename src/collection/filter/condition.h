// A parsed filter: a tree of and, or and not, whose leaves are tests of one column each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collection/filter/subject.h"

namespace nearfield::collection {

/// The values that are between two bounds, are among the members if there is a list of those, and
/// meet each predicate. By default that is every value but kAbsent.
struct ValueSet {
  struct Bound {
    Value value;
    bool is_included;
    std::shared_ptr<const std::string> text{};  ///< Owns a text that is not in the filter's JSON.
  };
  using Predicate = std::function<bool(const Value&)>;

  Bound lower{{Value::Kind::kAbsent}, false};
  Bound upper{{Value::Kind::kContainer}, true};
  std::optional<std::vector<Value>> members{};  ///< Ascending.
  /// For what no binary search can find. They see only values that are between the bounds.
  std::vector<Predicate> predicates{};

  /// Keeps only the values that are among `values`.
  void keep_members(std::vector<Value> values);
  /// Keeps only the values of the bound's kind that are above it, or else below it.
  void keep_side(const Bound& bound, bool above);

  [[nodiscard]] bool contains(const Value& value) const;
};

/// Holds for a record if one of the values of its `subject` passes.
///
/// A value passes if it is in `values`. The exception is a stored date when an operand is a date
/// too: that passes if its moment is in `date_moments` and its text is in `date_texts`.
struct Test {
  Subject subject{};
  ValueSet values{};        ///< From all the operands, with dates taken as text.
  ValueSet date_moments{};  ///< From the operands that are dates.
  ValueSet date_texts{};    ///< From the other operands, but for lists of members.
  bool has_date_operand = false;
  /// Owns the members that are not in the filter's JSON.
  std::vector<std::shared_ptr<const std::string>> texts{};

  [[nodiscard]] bool passes(const Value& value) const;
};

struct Condition {
  /// kAll without parts always holds. kNone holds if no part does. kElement holds if its one part
  /// does for an object of a list at the test's path. kField holds if the record has a field.
  enum class Kind : std::uint8_t { kAll, kAny, kNone, kAtLeast, kTest, kElement, kField };

  Kind kind = Kind::kAll;
  std::vector<Condition> parts{};  ///< The costly ones come last.
  Test test{};
  std::size_t count = 0;     ///< For kAtLeast: how many parts must hold. It is 1 or more.
  std::string_view field{};  ///< For kField.
  /// Whether it has a predicate or parses records, and so is best tried on as few rows as possible.
  bool is_costly = false;

  /// Evaluates it on one object, without columns. It must test neither the id nor a field.
  [[nodiscard]] bool holds(dom::object object) const;
};

[[nodiscard]] Condition as_condition(Test test);
[[nodiscard]] Condition joined(Condition::Kind kind, std::vector<Condition> parts);
[[nodiscard]] Condition negated(Condition condition);

}  // namespace nearfield::collection
