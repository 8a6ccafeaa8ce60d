#pragma once

#include <cstdint>

#include "grammar/finding.h"
#include "nearfield/types.h"

namespace nearfield::semantics {

/// Some verbs, with every address in the memory of one device.
struct Work {
  Lexicon lexicon;
  const Token* tokens;
  std::uint32_t first_token;  ///< The number in its batch of the first of them.
  const Predicate* predicates;
  std::uint32_t count;
  Finding* findings;  ///< Out.
};

/// Enqueues it on a GPU of CUDA's or HIP's, in a build that has one of them.
void launch_analysis(const Work& work, Location gpu, Stream stream);

}  // namespace nearfield::semantics
