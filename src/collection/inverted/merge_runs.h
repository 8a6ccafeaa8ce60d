#pragma once

#include <span>

#include "collection/inverted/live_run.h"

namespace nearfield::collection {

/// The live documents of some runs, as one. They must be of distinct rows, and at most
/// kMaxRunDocuments. A term that only removed documents have is dropped.
[[nodiscard]] RunArrays merge_runs(std::span<const LiveRun> runs);

}  // namespace nearfield::collection
