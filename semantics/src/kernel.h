#pragma once

#include <cstdint>

#include "grammar/finding.h"
#include "nearfield/types.h"

namespace nearfield::semantics {

/// Verbs to analyse, with every address in the memory of one device.
struct Work {
  Lexicon lexicon;
  const Token* tokens;
  std::uint32_t first_token;  ///< The number of `tokens[0]` in its batch.
  const Predicate* predicates;
  std::uint32_t count;
  Finding* findings;  ///< Out.
};

/// Enqueues the work on a CUDA or HIP GPU. Defined only in a build that has one of them.
void launch_analysis(const Work& work, Location gpu, Stream stream);

}  // namespace nearfield::semantics
