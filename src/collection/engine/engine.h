#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "collection/engine/edits.h"
#include "collection/engine/write_mutex.h"
#include "store/database.h"

namespace nearfield::collection {

/// Holds a collection's current State, and keeps it in step with the file. Thread-safe.
///
/// A write does all that can fail on a copy, commits it to the file, and only then publishes it.
class Engine {
 public:
  Engine(const std::optional<std::filesystem::path>& path, const CollectionOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() { close(); }

  [[nodiscard]] const std::optional<std::filesystem::path>& path() const noexcept { return path_; }
  [[nodiscard]] bool is_read_only() const noexcept { return is_read_only_; }
  /// Null in memory.
  [[nodiscard]] const store::Database* file() const noexcept { return file_ ? &*file_ : nullptr; }

  /// The state for a read. A writer or a follower first loads what others have committed. Throws if
  /// the collection is closed, or is a file's writer that was inherited through fork.
  [[nodiscard]] std::shared_ptr<const State> state(const CallOptions& options = {});

  /// The state for a snapshot or a cursor, which cannot retry as `read` does. If its vectors are
  /// known to be lost with a GPU, they are first reloaded from the file.
  [[nodiscard]] std::shared_ptr<const State> lasting_state(const CallOptions& options);

  /// Calls `work(state)`. If a GPU loses the vectors, reloads them from the file and calls it
  /// again.
  void read(const CallOptions& options, const std::function<void(const State&)>& work);

  /// Commits what `change` makes of the edit's next state. It may add rows, updates and tombstones,
  /// change the index, or replace the state with a new one.
  void write(const CallOptions& options, const std::function<void(Edit&)>& change);

  bool refresh(const CallOptions& options);
  void close() noexcept;

 private:
  class Turn;

  [[nodiscard]] std::shared_ptr<const State> published() const;
  void lock_and_rescue(const CallOptions& options);
  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != fork_generation(); }

  // The rest need a Turn, or are called by the constructor.

  /// Returns `step(load)`, where `load` publishes the changes that it is given. Retries after a
  /// `rescue`.
  bool follow_file(const Progress& progress, Cancellation& cancellation,
                   const std::function<bool(const store::Reading&)>& step);
  void load(const store::Changes& changes, const Progress& progress, Cancellation& cancellation);
  /// Moves the vectors off a failed GPU, or else reloads them from the file.
  void rescue(const Progress& progress, Cancellation& cancellation);
  /// Commits the edit compacted, if it has enough tombstones. Returns whether it did.
  [[nodiscard]] bool try_compacting(const Edit& edit);
  void commit(const Edit& edit, State next, Cancellation& cancellation);
  /// Writes what `state` adds to `saved`, or a new file if that is null.
  void save(const State& state, const State* saved, const Progress& progress,
            Cancellation& cancellation);
  void publish(std::shared_ptr<State> state) noexcept;

  /// These three are housekeeping that no record depends on, so they ignore failures.
  /// Rewrites a file that is mostly superseded frames, or else saves a graph that has grown by a
  /// tenth.
  void tidy_file() noexcept;
  /// Saves the graph if the file's lags by more than `tolerated_lag` rows, unless it would have to
  /// wait.
  void checkpoint_if_idle(std::uint32_t tolerated_lag) noexcept;
  void fold_updates() noexcept;
  void checkpoint(std::uint32_t tolerated_lag);
  void shut_down() noexcept;

  std::optional<std::filesystem::path> path_;
  bool is_read_only_;
  bool follows_;  ///< Whether reads look for others' commits.
  runtime::DeviceChoice devices_;
  unsigned generation_ = fork_generation();

  std::shared_ptr<const State> state_;  ///< Null once closed. Guarded by fork_safe_mutex(this).
  /// Whether a write has the file's lock and has caught up, so that no read needs to.
  std::atomic<bool> is_current_{false};

  WriteMutex mutex_;  ///< Guards the rest.
  bool is_closing_ = false;
  std::optional<store::Database> file_;
  bool has_changes_ = false;  ///< Whether the next refresh is to report a change.
  std::uint32_t saved_graph_rows_ = 0;
  /// After a failure: the tombstones at which to compact again, and the size at which to rewrite
  /// again.
  std::size_t compacts_again_at_ = 0;
  std::uint64_t rewrites_again_at_ = 0;
};

}  // namespace nearfield::collection
