#pragma once

#include <array>
#include <string_view>

#include "input/batch.h"

namespace nearfield::semantics {

/// The columns of a word that may be read. DEPS and MISC are not among them.
using Columns = std::array<std::string_view, kDeps>;

/// Without its place in the tree. It takes the names of UD 1 and UD 2.
[[nodiscard]] Token make_token(const Columns& columns);

/// For the relations that a gap can have.
[[nodiscard]] std::string_view to_string(Relation relation);

}  // namespace nearfield::semantics
