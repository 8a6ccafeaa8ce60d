// Writes a state to a file's frames, reads it back, and verifies it. The file has the same rows and
// tombstones, in the same order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "collection/state/state.h"
#include "store/draft.h"

namespace nearfield::collection {

/// Writes what a file lacks, if it has `saved`, which `state` continues, or nothing if that is
/// null. `state` then stands for that file.
void save_state(store::FrameWriter& frames, State& state, const State* saved,
                const Progress& progress, Cancellation& cancellation);

/// Gives a new file all of the state, in one commit.
void save_state(store::Draft& draft, State& state, const Progress& progress,
                Cancellation& cancellation);

/// Writes the live records alone, numbered anew. A graph that leads through deleted rows is left
/// out.
void save_live_records(store::FrameWriter& frames, const State& state, const Progress& progress,
                       Cancellation& cancellation);

/// About the size of a file that has the state and nothing superseded.
[[nodiscard]] std::uint64_t least_file_bytes(const State& state) noexcept;

/// Adds `changes` to the state that has all before them. `links` is as for VectorStore::load.
void load_changes(const store::Changes& changes, State& state, bool links, const Progress& progress,
                  Cancellation& cancellation);

/// Loads a whole file on the CPU, and checks its ids and metadata as a write would. Without
/// `keeps_index`, its fields have flat ones, and nothing is linked.
[[nodiscard]] State load_checked(const store::Changes& changes, bool keeps_index,
                                 const Progress& progress, Cancellation& cancellation);

/// Looks for damage in all of a file, also where opening it would not look. Returns the number of
/// records, or throws kStorageError.
[[nodiscard]] std::size_t verify(const store::Changes& changes, const Progress& progress,
                                 Cancellation& cancellation);

}  // namespace nearfield::collection
