#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/background.h"
#include "collection/engine/backlog.h"
#include "collection/engine/write_mutex.h"

namespace nearfield::collection {

class Engine;

/// A collection's background work: linking new rows, compacting, and reloading the file after
/// another writer has compacted it. Thread-safe.
///
/// Each *chore* has a thread of its own, so that a long compaction holds up no linking. It works on
/// a published state, and takes a turn only to put the result in place. Among the writers of a
/// file, the one that holds the chore's lock does it, and the others load the result.
class Maintenance {
 public:
  explicit Maintenance(Engine& engine);

  /// Starts the work that is due, after a write or a load.
  void notice() noexcept;
  /// Delays a write while writes are ahead of the work, but by half of its timeout at most.
  void throttle(std::size_t records, Cancellation& cancellation) const;

  /// These do their work on the calling thread.
  /// As Collection::settle and Collection::compact.
  void settle(const Progress& progress, Cancellation& cancellation);
  void compact(const Progress& progress, Cancellation& caller);
  /// Returns once the file awaits no reload.
  void finish_reload(const Progress& progress, Cancellation& cancellation);
  /// Compacts, if it can, a file whose writers have all been too short-lived to.
  void compact_if_overdue(const CallOptions& options);
  /// Stops the threads. Then links and saves the last rows, unless that would take long.
  void close() noexcept;

 private:
  enum class Outcome : std::uint8_t { kNothingDue, kWorked, kOtherProcess };
  using Step = Outcome (Maintenance::*)(const Progress&, Cancellation&);

  struct Chore {
    Chore(Maintenance& owner, const char* own_name, Step own_step);

    const char* name;
    Step step;
    WriteMutex mutex;  ///< Held during a step.
    /// These three are guarded by fork_safe_mutex(&owner).
    Throttle throttle;
    Throttle::Clock::time_point put_off_until;
    Throttle::Clock::duration last_put_off{};
    BackgroundThread thread;
  };

  /// Null unless this may write to a file of the current format.
  [[nodiscard]] const store::Database* own_file() const;
  /// Whether results count only in memory: a reader's, and those of a file that is yet to migrate.
  [[nodiscard]] bool is_guest() const;
  [[nodiscard]] bool awaits_reload() const;
  /// The pressure of each chore, or 0 if it is not due.
  [[nodiscard]] double linking_due(const State& state, const Backlog& backlog) const;
  [[nodiscard]] double compaction_due(const Backlog& backlog) const;
  [[nodiscard]] Throttle::Seconds delay_for(std::size_t records) const;

  void work_in_background(Chore& chore, const Interrupt& stop);
  /// Takes the chore's mutex for one step.
  Outcome take_step(Chore& chore, Step step, const Progress& progress, Cancellation& cancellation);
  /// Logs why, and leaves the chore alone for longer after each failure.
  void put_off(Chore& chore, const char* cause, Throttle::Clock::duration wasted);

  Outcome reload(const Progress& progress, Cancellation& cancellation);
  Outcome link(const Progress& progress, Cancellation& cancellation);
  Outcome compact_if_due(const Progress& progress, Cancellation& cancellation);
  Outcome compact_fully(const Progress& progress, Cancellation& cancellation);
  /// Returns false if a write got in the way, such as another compaction.
  bool try_compaction(const std::shared_ptr<const State>& source, bool drops_deleted,
                      bool rewrites_file, const Progress& progress, Cancellation& caller);
  void run_compaction(const std::shared_ptr<const State>& source, bool drops_deleted,
                      bool rewrites_file, const Progress& progress, Cancellation& cancellation);

  Engine& engine_;
  std::atomic<unsigned> waiting_calls_{0};
  std::atomic<bool> is_closing_{false};
  Chore reloading_;
  Chore linking_;
  Chore compaction_;
};

}  // namespace nearfield::collection
