// Splits text in any script into words. docs/reference/keywords.md has the rules, with examples.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "collection/text/folding.h"

namespace nearfield::collection {

/// A longer token is cut to this length.
inline constexpr std::size_t kMaxTokenBytes = 255;

enum class TokenKind : std::uint8_t {
  kWord,      ///< A run of letters and digits, or an emoji.
  kPart,      ///< A part of a word that has digits or is in camel case: "cmp" and "0077".
  kName,      ///< Words that are joined by underscores: "push_back".
  kCompound,  ///< Words or names that are joined by punctuation: "std::vector", "c++".
  /// The rest are from scripts without spaces, where the bounds of words are unknown.
  kPair,       ///< Two adjacent characters.
  kAlone,      ///< A character that has no neighbour.
  kIdeograph,  ///< A character that has a neighbour, and may well be a word of its own.
  kCharacter,  ///< Any other character that has a neighbour.
};

struct Token {
  std::string_view text;  ///< Folded.
  TokenKind kind;
};

/// Keeps its memory from one text to the next. Not thread-safe.
class Tokenizer {
 public:
  /// The tokens overlap, and are valid until the next call. No character is syntax.
  [[nodiscard]] std::span<const Token> split(std::string_view text);

 private:
  // Each of these adds the tokens of what begins at `start`, and returns where that ends.
  std::size_t take_compound(std::size_t start);
  std::size_t take_name(std::size_t start);
  std::size_t take_word(std::size_t start);
  std::size_t take_unspaced(std::size_t start);

  void add_parts(std::size_t start, std::size_t end);
  void add(std::size_t start, std::size_t end, TokenKind kind);

  [[nodiscard]] bool is_in_word(std::size_t position) const noexcept;
  [[nodiscard]] bool starts_part(std::size_t position) const noexcept;
  /// The end of the character at `position`, with its marks.
  [[nodiscard]] std::size_t after(std::size_t position) const noexcept;
  [[nodiscard]] std::string_view from(std::size_t position) const noexcept {
    return folded_.text().substr(position);
  }

  FoldedText folded_;
  std::vector<Token> tokens_;
};

}  // namespace nearfield::collection
