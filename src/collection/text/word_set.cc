#include "collection/text/word_set.h"

#include <algorithm>

#include "collection/text/tokenizer.h"

namespace nearfield::collection {

WordSet::WordSet(std::string_view text) {
  Tokenizer tokenizer;
  for (const Token& token : tokenizer.split(text)) {
    using enum TokenKind;
    // "well-known" is also in "well known", but "c++" is not in "c".
    const bool has_sign = token.text.ends_with('+') || token.text.ends_with('#');
    if (token.kind == kWord || token.kind == kName || token.kind == kPair || token.kind == kAlone ||
        has_sign) {
      words_.push_back(without_accents(token.text));
    }
  }
  std::ranges::sort(words_);
  words_.erase(std::ranges::unique(words_).begin(), words_.end());
}

bool WordSet::is_in(std::string_view text) const {
  Tokenizer tokenizer;
  std::vector<bool> is_found(words_.size());
  std::size_t missing = words_.size();
  std::string plain;
  for (const Token& token : tokenizer.split(text)) {
    std::string_view word = token.text;
    if (!is_ascii(word)) {
      plain = without_accents(word);
      word = plain;
    }
    const auto match = std::ranges::lower_bound(words_, word, std::less<>());
    if (match != words_.end() && *match == word && !is_found[match - words_.begin()]) {
      is_found[match - words_.begin()] = true;
      --missing;
    }
  }
  return missing == 0;
}

}  // namespace nearfield::collection
