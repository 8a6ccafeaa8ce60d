#pragma once

#include <map>
#include <set>
#include <string>

#include "model/model.h"
#include "model/sources.h"

namespace nearfield::semantics {

/// The rolesets that a treebank has for each lemma.
using Attested = std::map<Hash, std::set<std::string>>;

/// Makes a model's tables, all but the weights.
[[nodiscard]] Model compile_lexicon(const VerbNet& verbnet, const std::vector<Roleset>& rolesets,
                                    const Attested& attested);

}  // namespace nearfield::semantics
