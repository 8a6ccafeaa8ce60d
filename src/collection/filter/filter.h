// Parses a `where` filter. docs/reference/filters.md describes the language.
#pragma once

#include <string_view>

#include "collection/filter/condition.h"

namespace nearfield::collection {

/// The subject of a key that is written as in a filter: its values, "$id" or "$idNumber".
[[nodiscard]] Subject subject_of(std::string_view key);

/// Whether a filter may have a member with this name: a key, or an operator such as $and.
[[nodiscard]] bool is_filter_key(std::string_view name);

/// The condition refers to the object's text. Throws kInvalidArgument, saying what is wrong.
[[nodiscard]] Condition parse_filter(dom::object filter);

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
