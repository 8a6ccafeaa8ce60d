// A plain tokenizer whose every step the caller chooses, for the $tokens filter.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield::collection {

/// The steps are taken in this order.
struct TokenRules {
  bool splits_at_whitespace = false;  ///< If not, at all but letters and digits.
  bool lowercases = true;
  bool strips_accents = false;
  std::vector<std::string> stop_words{};
  std::optional<std::string> stem_language{};  ///< It must pass `check_language`.
  /// In characters. A longer token is dropped or, if it `is_for_prefixes`, cut.
  std::uint64_t min_length = 1;
  std::uint64_t max_length = std::numeric_limits<std::uint64_t>::max();
  bool is_for_prefixes = false;

  /// Puts the stop words into the case and the order that `spaced_tokens` needs.
  void prepare_stop_words();

  friend auto operator<=>(const TokenRules&, const TokenRules&) = default;
};

/// The tokens of a text, with a space before and after each.
[[nodiscard]] std::string spaced_tokens(std::string_view text, const TokenRules& rules);

/// The parts of a text between Unicode's whitespace.
[[nodiscard]] std::vector<std::string_view> split_at_whitespace(std::string_view text);

}  // namespace nearfield::collection
