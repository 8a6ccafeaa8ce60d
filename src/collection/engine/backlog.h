// How much background work a collection has waiting, and how that slows its writes.
#pragma once

#include <chrono>
#include <cstddef>

#include "collection/state/state.h"
#include "store/database.h"

namespace nearfield::collection {

/// Each figure is a multiple of the most that is not worth the work, so work is due above 1.
struct Backlog {
  /// `file` may be null.
  Backlog(const State& state, const store::Database* file);

  /// The tombstones that are not worth a compaction.
  [[nodiscard]] static double tolerated_tombstones(const RecordStore& records) noexcept;

  double unlinked;
  /// Linking works in batches, so it may lag by several before writes slow down.
  double tolerated_unlinked;
  double linking_pressure;  ///< The unlinked rows as a multiple of those.
  double deleted;
  double updates;
  bool may_need_training;  ///< As the method of VectorStore, for any field.
  double garbage = 0;      ///< Of the file: superseded bytes, or those of scattered commits.
};

/// Holds writes back while they outrun one kind of work. Above a *pressure* of 1, a write waits for
/// its share of the time that the work takes, times the excess. So writes slow down gradually, to
/// the pace of the work, and the pressure levels off at about 2.5.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  /// Takes the pressure after a write or after some work, which is 0 if none is due, and how much
  /// each record of a write adds to it.
  void note(double pressure, double per_record, Clock::time_point now) noexcept;
  [[nodiscard]] Seconds delay_for(std::size_t records, Clock::time_point now) const noexcept;

 private:
  /// A *round* starts when the work becomes due, and again whenever it has lowered the pressure.
  Clock::time_point round_start_;
  Seconds last_round_{0};
  double peak_ = 0;
  double pressure_per_record_ = 0;
};

}  // namespace nearfield::collection
