#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "collection/engine/edits.h"
#include "store/database.h"

namespace nearfield::collection {

/// Holds a collection's current State and its file, and commits each write to both. Thread-safe.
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

  /// Throws if the collection is closed, or has a file and was inherited through fork.
  [[nodiscard]] std::shared_ptr<const State> state() const;

  /// The state for a snapshot or a cursor, which cannot retry as `read` does. If its vectors are
  /// known to be lost with a GPU, they are first reloaded from the file.
  [[nodiscard]] std::shared_ptr<const State> lasting_state(const CallOptions& options);

  /// Calls `work(state)`. If a GPU loses the vectors, reloads them from the file and calls it
  /// again.
  void read(const CallOptions& options, const std::function<void(const State&)>& work);

  /// Commits what `change` makes of the edit's next state. It may add rows and tombstones, change
  /// the index, or replace the state with a new one.
  void write(const CallOptions& options, const std::function<void(Edit&)>& change);

  bool refresh(const CallOptions& options);
  void close() noexcept;

 private:
  class WriteLock;

  void lock_and_rescue(const CallOptions& options);
  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != fork_generation(); }

  // The rest need the WriteLock, or are called by the constructor.

  /// Publishes the state that the tables hold. Reads only what `old` lacks, if it can.
  void load(const store::Tables& tables, const State* old, const Progress& progress,
            Cancellation& cancellation);
  /// Moves the vectors off a failed GPU, or else reloads them from the file.
  void rescue(const Progress& progress, Cancellation& cancellation);
  /// Calls `work(current state)`, and undoes its appends if it throws. Retries after a `rescue`.
  void run_with_rollback(const Progress& progress, Cancellation& cancellation,
                         const std::function<void(const State&)>& work);
  /// Commits the edit compacted, if it has enough tombstones. Returns whether it did.
  [[nodiscard]] bool try_compacting(const Edit& edit);
  void commit(const Edit& edit, State next, Cancellation& cancellation);
  void publish(std::shared_ptr<State> state) noexcept;
  /// Saves the graph if the file's lags by more than `tolerated_lag` rows. No record depends on it.
  void checkpoint(const State& state, std::uint32_t tolerated_lag) noexcept;
  void shut_down() noexcept;

  std::optional<std::filesystem::path> path_;
  bool is_read_only_;
  runtime::DeviceChoice devices_;
  unsigned generation_ = fork_generation();

  std::shared_ptr<const State> state_;  ///< Null once closed. Guarded by fork_safe_mutex(this).

  /// The thread that has the WriteLock, and the fork generation of its process.
  std::atomic<std::thread::id> lock_holder_;
  std::atomic<unsigned> lock_generation_{generation_};

  std::timed_mutex writing_;  ///< Guards the rest.
  bool is_closing_ = false;
  std::optional<store::Writer> writer_;
  store::Header loaded_;      ///< The file's header when it was last read.
  bool has_changes_ = false;  ///< Whether the next refresh is to report a change.
  std::uint32_t saved_graph_rows_ = 0;
  std::size_t postponed_until_ =
      0;  ///< The tombstones at which a failed compaction is tried again.
};

}  // namespace nearfield::collection
