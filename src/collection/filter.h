// A filter, reduced to and, or, not, and one kind of test.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collection/value.h"

namespace nearfield::collection {

class JsonParser;

/// A filter's key, split at its unescaped dots. In a record, each of those dots may lead into an
/// object or be part of a key: {"a", "b"} reaches both {"a": {"b": 1}} and {"a.b": 1}.
struct Path {
  std::vector<std::string> parts;
  /// Whether a top-level key that equals the first part is stored with an underscore before it.
  /// Keys that only begin with that part are not: {"a", "b"} then reaches {"_a": {"b": 1}} and
  /// {"a.b": 1}. The LangChain store, which keeps the key "text" for itself, asks for this with the
  /// private operator {"$displaced": {"a.b": ...}}.
  bool is_displaced = false;

  friend auto operator<=>(const Path&, const Path&) = default;
};

/// The values that are between two bounds and, if there is a list of members, are in it. At first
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
  ValueSet values{};        ///< What all the operands ask, with dates taken as text.
  ValueSet date_moments{};  ///< What the operands that are dates ask.
  ValueSet date_texts{};    ///< What the bounds that are not dates ask.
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
  ~Filter();

  [[nodiscard]] const Condition& root() const noexcept { return root_; }
  /// Whether it is {}, or just as sure to match without a look at any record.
  [[nodiscard]] bool is_empty() const noexcept;

 private:
  std::unique_ptr<JsonParser> parser_;  ///< Holds the text of the values.
  Condition root_;
};

}  // namespace nearfield::collection
