// Parses a `where` filter into a tree of and, or and not, whose leaves are all of one kind: Test.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "collection/filter/path.h"

namespace nearfield::collection {

/// The values that are between two bounds and, if there is a list of members, are in it. By default
/// that is every value but kAbsent.
struct ValueSet {
  struct Bound {
    Value value;
    bool is_included;
  };

  Bound lower{{Value::Kind::kAbsent}, false};
  Bound upper{{Value::Kind::kContainer}, true};
  std::optional<std::vector<Value>> members{};  ///< Ascending.

  /// Keeps only the values that are among `values`.
  void keep_members(std::vector<Value> values);
  /// Keeps only the values of the bound's kind that are above it, or else below it.
  void keep_side(const Bound& bound, bool above);
};

/// Holds for a record if one of its values at `path` passes.
///
/// A value passes if it is in `values`. The exception is a stored date when an operand is a date
/// too: that passes if its moment is in `date_moments` and its text is in `date_texts`.
struct Test {
  Path path{};
  ValueSet values{};        ///< From all the operands, with dates taken as text.
  ValueSet date_moments{};  ///< From the operands that are dates.
  ValueSet date_texts{};    ///< From the bounds that are not dates.
  bool has_date_operand = false;
};

struct Condition {
  /// kAll without parts always holds. kNone holds if no part does.
  enum class Kind : std::uint8_t { kAll, kAny, kNone, kTest };

  Kind kind = Kind::kAll;
  std::vector<Condition> parts{};
  Test test{};
};

class Filter {
 public:
  /// Throws kInvalidArgument, saying what is wrong.
  explicit Filter(std::string_view text);
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;

  [[nodiscard]] const Condition& root() const noexcept { return root_; }
  /// Whether it matches every record by its form alone, as {} does.
  [[nodiscard]] bool is_empty() const noexcept;

 private:
  JsonParser parser_;  ///< Holds the text of the operands.
  Condition root_;
};

}  // namespace nearfield::collection
