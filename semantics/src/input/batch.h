#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/finding.h"

namespace nearfield::semantics {

/// The columns of CoNLL-U, and the first of Universal Propositions'.
enum Column : std::uint8_t {
  kIdColumn,
  kForm,
  kLemma,
  kUpos,
  kXpos,
  kFeats,
  kHead,
  kDeprel,
  kDeps,
  kMisc,
  kRoleset
};

/// Removes the first line from `text`, and returns it without its line ending.
[[nodiscard]] std::string_view take_line(std::string_view& text);
/// Whether a line is blank, and so ends a sentence.
[[nodiscard]] bool is_blank(std::string_view line);
/// Whether a column has no value.
[[nodiscard]] inline bool is_unspecified(std::string_view column) {
  return column.empty() || column == "_";
}
/// One column of a line; empty if the line has too few.
[[nodiscard]] std::string_view column_of(std::string_view line, std::size_t column);

namespace detail {

/// The state behind Sentences: the input text, and its trees.
struct Batch {
  struct Start {
    std::uint64_t text;  ///< The offset of the sentence's first comment or word.
    std::uint32_t token;
    std::uint32_t predicate;
  };

  [[nodiscard]] std::size_t size() const noexcept { return starts.size() - 1; }
  [[nodiscard]] Tree tree(std::size_t sentence) const {
    return {tokens.data() + starts[sentence].token,
            static_cast<Id>(starts[sentence + 1].token - starts[sentence].token)};
  }
  /// All that follows the start of a sentence. A blank line ends it.
  [[nodiscard]] std::string_view text_from(std::size_t sentence) const {
    return std::string_view(text).substr(starts[sentence].text);
  }
  [[nodiscard]] std::string_view line(std::size_t sentence, Id word) const {
    std::string_view rest = text_from(sentence).substr(lines[starts[sentence].token + word - 1]);
    return take_line(rest);
  }
  [[nodiscard]] std::string_view column(std::size_t sentence, Id word, std::size_t column) const {
    return column_of(line(sentence, word), column);
  }
  /// A sentence's sent_id; empty if it has none.
  [[nodiscard]] std::string_view id(std::size_t sentence) const;
  /// Appends the predicates of the sentence that has these tokens.
  void add_predicates(std::uint32_t first_token, Id words);

  std::string text;
  std::vector<Start> starts{{}};  ///< One for each sentence, and one for the end.
  std::vector<Token> tokens;
  std::vector<std::uint32_t> lines;  ///< Each token's line, as an offset in its sentence.
  std::vector<Predicate> predicates;
  /// The offsets of *remarks*: blocks of comments that belong to no sentence, as a `# newdoc` may.
  std::vector<std::uint64_t> remarks;
  std::vector<std::string> skipped;
  std::vector<std::uint64_t> skipped_lines;
  bool lacks_lemmas = false;  ///< Whether with_lemmas has any token to complete.
};

}  // namespace detail
}  // namespace nearfield::semantics
