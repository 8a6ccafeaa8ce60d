// Lemmas for words that were given none. They are inferred when a model is at hand, not while
// reading, since its lexicon decides between spellings.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/cancellation.h"
#include "input/batch.h"
#include "nearfield/semantics/sentences.h"

namespace nearfield::semantics {

/// Whether a word has no `lemma`, and is of a kind whose form is a poor substitute.
[[nodiscard]] inline bool needs_lemma(std::string_view lemma, Pos pos) {
  return is_unspecified(lemma) && is_any(pos, Pos::kVerb, Pos::kAux, Pos::kNoun, Pos::kPart);
}

/// Returns a lemma in lower case for a verb, an auxiliary, a regular plural or "n't". Any other
/// word gets its form in lower case.
[[nodiscard]] std::string infer_lemma(const detail::Batch& batch, std::size_t sentence, Id word,
                                      const Lexicon& lexicon);

/// Returns `sentences` itself if no word needs a lemma. Otherwise it returns a copy whose tokens
/// have inferred lemmas, and whose text is unchanged.
[[nodiscard]] Sentences with_lemmas(const Sentences& sentences, const Lexicon& lexicon,
                                    Cancellation& cancellation);

}  // namespace nearfield::semantics
