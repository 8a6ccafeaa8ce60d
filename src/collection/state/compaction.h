#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "collection/state/state.h"
#include "store/draft.h"

namespace nearfield::collection {

/// Makes a state without what is superseded, and perhaps a file of it, while writes go on. It
/// starts from one state, and then replays what later ones add. If a method throws, it must be
/// dropped.
class Compaction {
 public:
  struct Options {
    /// If not, rows keep their numbers, and the fields are shared.
    bool drops_deleted = true;
    store::Draft* draft = nullptr;
    /// Whether the vectors go straight into the draft, and are mapped from there. That drops the
    /// deleted ones, and keeps final codebooks.
    bool maps = false;
    /// Whether a field that needs it gets a new codebook and a new graph, if rows are dropped.
    bool trains = false;
  };

  Compaction(std::shared_ptr<const State> source, const Options& options, const Progress& progress,
             Cancellation& cancellation);

  /// The source's rows that the result lacks. Only before the first `replay`.
  [[nodiscard]] std::vector<std::uint32_t> dropped_rows() const;

  /// Whether `later` has only added rows, updates and tombstones, and changed properties, since the
  /// last state it has seen.
  [[nodiscard]] bool can_replay(const State& later) const;
  /// How many rows, updates and tombstones.
  [[nodiscard]] std::size_t lag_behind(const State& later) const noexcept;
  /// Returns with the draft synced. The new rows are linked only if it `links`.
  void replay(std::shared_ptr<const State> later, bool links, Cancellation& cancellation);

  [[nodiscard]] State finish() && { return std::move(fresh_); }

 private:
  void map_live_records(const State& source, const Progress& progress, Cancellation& cancellation);
  [[nodiscard]] std::uint32_t renumbered(std::uint32_t row) const noexcept;
  /// These two bring the fields of `next` up to those of `later`, once it has the records. The
  /// first is for renumbered rows.
  void copy_fields(const State& later, std::span<const std::uint32_t> added, bool links,
                   State& next, const Task& task) const;
  void share_fields(const State& later, State& next) const;

  std::shared_ptr<const State> seen_;
  store::Draft* draft_;
  std::uint32_t source_rows_;
  std::optional<std::vector<std::uint32_t>> kept_;  ///< Of the source's rows, if some are dropped.
  State fresh_;
};

}  // namespace nearfield::collection
