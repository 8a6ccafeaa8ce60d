#pragma once

#include <array>
#include <string_view>

#include "input/batch.h"

namespace nearfield::semantics {

/// The columns of a word that may be read. DEPS and MISC are not among them.
using Columns = std::array<std::string_view, kDeps>;

/// Makes a word's token, without its links in the tree. Accepts the labels of UD 1 and UD 2.
[[nodiscard]] Token make_token(const Columns& columns);

/// The name of a relation that a gap can have.
[[nodiscard]] std::string_view to_string(Relation relation);

}  // namespace nearfield::semantics
