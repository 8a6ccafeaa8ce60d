#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace nearfield::compute {

/// How much of a block's sketch is made. All tables that have the block share it.
///
/// On the CPU, sketching a row takes about as long as storing it, so writes leave it undone. Scans
/// each sketch a few more rows, and read the rest directly, which gives the same results. A walk's
/// results do depend on the sketch, so every row of a graph is sketched before it is walked.
struct SketchProgress {
  std::mutex mutex;                    ///< Held while rows are sketched.
  std::atomic<std::uint32_t> rows{0};  ///< So many of the block's first rows are sketched.
};

}  // namespace nearfield::compute
