// Writes a state to a file's tables, reads it back, and verifies it. The file has the same rows and
// tombstones, in the same order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "collection/engine/state.h"

namespace nearfield::collection {

/// Adds the rows and tombstones that the tables lack, and sets their settings. Leaves their graph.
void save_changes(store::Tables& tables, const State& state, const Progress& progress,
                  Cancellation& cancellation);

/// Adds the rows and tombstones that `state` lacks. It has the tables' settings, and is empty or
/// was read from them earlier. Returns the rows of the tables' graph, if that was read.
std::uint32_t load_changes(const store::Tables& tables, State& state, const Progress& progress,
                           Cancellation& cancellation);

/// Looks for damage in all of a file, also where opening it would not look. Returns the number of
/// records, or throws kStorageError. Ends the tables' read transaction.
[[nodiscard]] std::size_t verify(const store::Tables& tables, const Progress& progress,
                                 Cancellation& cancellation);

}  // namespace nearfield::collection
