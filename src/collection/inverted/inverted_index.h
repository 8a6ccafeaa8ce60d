// The index of Text and Sparse fields. See docs/internals/keywords.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "collection/inverted/live_run.h"

namespace nearfield::collection {

/// For each term, the rows that have it. A row has at most one live document, in one of the runs.
///
/// A copy shares the runs, and no change to it touches them, so the original may be searched
/// meanwhile. Its const methods are thread-safe.
class InvertedIndex {
 public:
  [[nodiscard]] std::span<const LiveRun> runs() const noexcept { return runs_; }
  /// The runs that have been added. A run's serial is this number at the time, and a merged run
  /// has the highest of its sources'.
  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }

  /// Adds at least one document, in place of any that their rows had.
  void add(RunArrays arrays);
  /// Adds many pieces as a few runs. Their rows ascend from piece to piece.
  void add(std::vector<RunArrays> pieces, Cancellation& cancellation);
  /// Removes the documents of the ascending, distinct `rows`. A row need not have one.
  void remove(std::span<const std::uint32_t> rows);

  /// Merges runs of similar size, up to a size that takes milliseconds, and rewrites those that are
  /// mostly removed. Runs whose serial is above `last_serial` stay as they are.
  void merge(std::uint64_t last_serial, Cancellation& cancellation);
  /// The documents of the ascending rows `kept`, with `kept[i]` as row i.
  [[nodiscard]] InvertedIndex compacted(std::span<const std::uint32_t> kept,
                                        Cancellation& cancellation) const;

 private:
  std::vector<LiveRun> runs_;
  std::uint64_t serial_ = 0;
};

}  // namespace nearfield::collection
