// Runs in postings frames. See docs/reference/file-format.md.
#pragma once

#include <cstdint>

#include "collection/inverted/live_run.h"
#include "store/frames.h"

namespace nearfield::collection {

struct StoredRun {
  std::uint64_t fingerprint;  ///< Of the analyzer that made the terms, or 0 for a sparse field.
  RunArrays arrays;
};

/// Writes a frame with the run's live documents.
void write_run(store::FrameWriter& frames, const LiveRun& run, std::uint64_t fingerprint);
/// About what write_run writes.
[[nodiscard]] std::uint64_t run_file_bytes(const LiveRun& run) noexcept;

/// Reads the next run of `payload`, which is from `changes`. Throws kStorageError unless it keeps
/// the rules of RunArrays, with rows below `rows`. The caller checks its terms and weights.
[[nodiscard]] StoredRun read_run(const store::Changes& changes, store::Payload& payload,
                                 std::uint32_t rows);

}  // namespace nearfield::collection
