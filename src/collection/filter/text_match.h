// The tests of text that $contains, $like, $words and $tokens make.
#pragma once

#include <functional>
#include <string_view>

#include "collection/records/json.h"
#include "collection/text/token_rules.h"

namespace nearfield::collection {

[[nodiscard]] inline bool has_text(std::string_view whole, std::string_view part) noexcept {
  return whole.find(part) != std::string_view::npos;
}

/// SQL's LIKE: % stands for any run of characters, and _ for one. A backslash escapes the next.
[[nodiscard]] bool is_like(std::string_view text, std::string_view pattern) noexcept;

/// Whether one result of `spaced_words` has all the words of another, of which there are some.
[[nodiscard]] bool has_words(std::string_view words, std::string_view wanted);

struct TokenQuery {
  TokenRules rules{};
  /// Tests a value of Subject::Kind::kTokens that was made by those rules.
  std::function<bool(std::string_view)> matches{};
};

/// Parses the operand of $tokens. Throws kInvalidArgument, with a message that starts with
/// `subject`.
[[nodiscard]] TokenQuery parse_token_query(dom::element operand, std::string_view subject);

}  // namespace nearfield::collection
