#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "index/segment/segment.h"
#include "nearfield/corpus.h"

namespace nearfield::index {

/// Translates between a segment's *local* row numbers and its corpus's *global* ones. Both ascend
/// together, so ties are broken alike in either.
class RowMap {
 public:
  struct Run {
    std::uint32_t local;
    std::uint32_t global;
    std::uint32_t count;

    friend bool operator==(const Run&, const Run&) = default;
  };

  RowMap() = default;
  RowMap(std::uint32_t first, std::uint32_t count) { append(first, count); }

  /// Adds consecutive global rows, which must come after all that the map has.
  void append(std::uint32_t first, std::uint32_t count);

  [[nodiscard]] std::span<const Run> runs() const noexcept { return runs_; }
  [[nodiscard]] std::uint32_t size() const noexcept {
    return runs_.empty() ? 0 : runs_.back().local + runs_.back().count;
  }

  [[nodiscard]] std::uint32_t to_global(std::uint32_t local) const noexcept;
  /// Returns kNoRow for a row that the segment does not hold.
  [[nodiscard]] std::uint32_t to_local(std::uint32_t global) const noexcept;

  friend bool operator==(const RowMap&, const RowMap&) = default;

 private:
  std::vector<Run> runs_;
};

/// Some or all of a corpus's rows: a segment, and which rows it holds.
struct Shard {
  SegmentPtr segment{};
  RowMap rows{};
};
using Shards = std::span<const Shard>;

/// Views of the stored rows from global row `first` up to `last`, in order and in place. Verifies
/// them, and waits until they can be read on any stream.
[[nodiscard]] std::vector<ShardView> view_rows(Shards shards, std::size_t first = 0,
                                               std::size_t last = kMaxRows);

/// Views of all the rows that a caller can read: those in Vulkan's memory are copied to the host.
[[nodiscard]] std::vector<ShardView> view_rows_for_caller(Shards shards);

}  // namespace nearfield::index
