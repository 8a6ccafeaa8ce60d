// English inflection, undone by spelling rules and a list of irregular forms.
#pragma once

#include <string>

#include "grammar/lexicon.h"

namespace nearfield::semantics {

/// Returns the lemma of a verb or an auxiliary, whose `form` is in lower case. Where spelling
/// allows several lemmas, prefers one that the lexicon has. Unless the form `may_be_past`, "found"
/// and "saw" are verbs of their own. "'s" is taken for "be", and "'d" for "would".
[[nodiscard]] std::string verb_lemma(const std::string& form, bool may_be_past,
                                     const Lexicon& lexicon);

/// Returns a noun or a verb in lower case without its regular ending -s, -es or -ies.
[[nodiscard]] std::string without_s(const std::string& form, const Lexicon& lexicon);

}  // namespace nearfield::semantics
