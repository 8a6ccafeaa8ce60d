// Writes the input again, as CoNLL-U with the roles that were found.
#pragma once

#include <cstddef>
#include <string>

#include "input/batch.h"
#include "nearfield/semantics/analysis.h"

namespace nearfield::semantics {

/// Writes the batch's sentence `index`, which `sentence` describes, after the remarks before it.
void write_annotated(std::string& out, const detail::Batch& batch, std::size_t index,
                     const Sentence& sentence);

/// Writes the remarks between sentence `index`, or the end of the batch, and the sentence before.
void write_remarks(std::string& out, const detail::Batch& batch, std::size_t index);

}  // namespace nearfield::semantics
