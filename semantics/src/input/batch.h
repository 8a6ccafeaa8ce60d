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

/// Takes the first line from `text`, and returns it without its end.
[[nodiscard]] std::string_view take_line(std::string_view& text);
/// Such a line ends a sentence.
[[nodiscard]] bool is_blank(std::string_view line);
/// Whether a column has no value.
[[nodiscard]] inline bool is_unspecified(std::string_view column) {
  return column.empty() || column == "_";
}
/// Empty if the line has too few.
[[nodiscard]] std::string_view column_of(std::string_view line, std::size_t column);

namespace detail {

/// What Sentences are: the text as it came, and its trees.
struct Batch {
  struct Start {
    std::uint64_t text;  ///< Of its first comment, or word.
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
  /// Its sent_id, or nothing.
  [[nodiscard]] std::string_view id(std::size_t sentence) const;
  /// Appends the predicates of the sentence that has these tokens.
  void add_predicates(std::uint32_t first_token, Id words);

  std::string text;
  std::vector<Start> starts{{}};  ///< And where the next one would.
  std::vector<Token> tokens;
  std::vector<std::uint32_t> lines;  ///< Of each token, from the start of its sentence.
  std::vector<Predicate> predicates;
  /// Where the blocks of comments start that stand alone in the text, as a `# newdoc` may.
  std::vector<std::uint64_t> remarks;
  std::vector<std::string> skipped;
  std::vector<std::uint64_t> skipped_lines;
  bool lacks_lemmas = false;  ///< Whether with_lemmas has any token to complete.
};

}  // namespace detail
}  // namespace nearfield::semantics
