// The gold labels in a treebank's extra columns. Only training and evaluation read them.
#pragma once

#include <string_view>
#include <vector>

#include "input/batch.h"

namespace nearfield::semantics {

struct GoldVerb {
  Id word = 0;
  std::string_view roleset{};
  std::vector<std::string_view>
      labels{};  ///< By word number; empty for none, and for the verb itself.
};

/// Whether the sentence has been given roles at all, even if it has no predicate.
[[nodiscard]] bool has_roles(const detail::Batch& batch, std::size_t sentence);

/// The sentence's gold predicates, of every part of speech.
[[nodiscard]] std::vector<GoldVerb> gold_verbs(const detail::Batch& batch, std::size_t sentence);

}  // namespace nearfield::semantics
