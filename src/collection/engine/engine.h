#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "collection/engine/maintenance.h"
#include "collection/engine/write_mutex.h"
#include "collection/engine/write_queue.h"
#include "collection/state/edits.h"
#include "store/database.h"

namespace nearfield::collection {

/// Holds a collection's current State, and keeps it in step with the file. Thread-safe.
///
/// A write does all that can fail on a copy, commits it to the file, and only then publishes it.
/// Small writes of several threads form a *group*: one thread does them all, each building on the
/// one before, and syncs once. They then return together.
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

  /// The last state that this object has loaded or written. Throws if the collection is closed, or
  /// is a file's writer that was inherited through fork.
  [[nodiscard]] std::shared_ptr<const State> published() const;
  [[nodiscard]] std::shared_ptr<const State> published_if_open() const noexcept;

  /// The state for a read. A writer or a follower first loads what others have committed.
  [[nodiscard]] std::shared_ptr<const State> state(const CallOptions& options = {});

  /// The state for a snapshot or a cursor, which cannot retry as `read` does. If its vectors are
  /// known to be lost with a GPU, they are first reloaded from the file.
  [[nodiscard]] std::shared_ptr<const State> lasting_state(const CallOptions& options);

  /// Calls `work(state)`. If a GPU loses the vectors, reloads them from the file and calls it
  /// again.
  void read(const CallOptions& options, const std::function<void(const State&)>& work);

  /// Commits what `change` makes of the edit's next state. It may add rows, updates and tombstones,
  /// change the fields, or replace the state with a new one. `named_ids` is their number, for a
  /// write that touches no other record. If that is small, `change` may run on another thread.
  void write(const CallOptions& options, std::optional<std::size_t> named_ids,
             const Change& change);

  bool refresh(const CallOptions& options);
  void settle(const CallOptions& options);
  void compact(const CallOptions& options);
  void close() noexcept;

  /// The rest are for Maintenance. Whether it has been read or written since `forget_calls`.
  [[nodiscard]] bool has_seen_calls() const noexcept { return has_seen_calls_; }
  void forget_calls() noexcept { has_seen_calls_ = false; }
  /// As `state`, but only a writer catches up, and it waits for any reload.
  [[nodiscard]] std::shared_ptr<const State> state_for_maintenance(Cancellation& cancellation);
  /// Loads the file that another writer has compacted, and takes a turn only to publish it.
  void reload(const Progress& progress, Cancellation& cancellation);
  /// Takes a turn, and publishes the state that `step` returns, if any. That must have the same
  /// records. If it `locks_file`, the step gets the file, and must leave it in step with that
  /// state.
  using Step = std::function<std::optional<State>(const State& now, store::Database* file)>;
  void maintain(Cancellation& cancellation, bool locks_file, const Step& step);

 private:
  class Turn;

  /// Commits that await their sync.
  struct Group {
    std::shared_ptr<State> last{};
    bool is_indexed = false;  ///< Whether the id index has some of its rows.
    std::promise<void> outcome{};
    std::shared_future<void> synced = outcome.get_future().share();
  };

  void note_call() noexcept;
  void refuse_if_read_only() const;
  [[nodiscard]] bool is_inherited_writer() const noexcept;
  void catch_up(Cancellation& cancellation);
  void lock_and_rescue(const CallOptions& options);
  void write_alone(PendingWrite& write);
  /// As the queue's leader: does this write, and then those that wait.
  void write_group(PendingWrite& own);

  /// The unpublished state after `changes`. `old` has all before them, unless they are whole.
  [[nodiscard]] std::shared_ptr<State> loaded(const store::Changes& changes, const State* old,
                                              const Task& task) const;

  // The rest need a Turn, or are called by the constructor.

  /// The state that the next commit builds on.
  [[nodiscard]] std::shared_ptr<const State> latest();
  /// Returns `step(load)`, where `load` publishes the changes that it is given. Retries after a
  /// `rescue`.
  bool follow_file(const Progress& progress, Cancellation& cancellation,
                   const std::function<bool(const store::Reading&)>& step);
  void load(const store::Changes& changes, const Progress& progress, Cancellation& cancellation);
  /// Moves the vectors off a failed GPU, or else reloads them from the file.
  void rescue(const Progress& progress, Cancellation& cancellation);
  /// Makes the write's edit, and commits it. Returns the state that it has built on.
  std::shared_ptr<const State> apply(const Change& change, const CallOptions& options,
                                     Cancellation& cancellation);
  /// Applies a small write, and leaves its outcome in it.
  void add_to_group(PendingWrite& write, const CallOptions& options,
                    Cancellation& cancellation) noexcept;
  /// Commits the edit compacted, if its own tombstones call for that. Returns whether it did.
  [[nodiscard]] bool try_compacting(const Edit& edit);
  /// Publishes the state, or else adds it to the group.
  void commit(const Edit& edit, State next, Cancellation& cancellation);
  void replace_file(State& state, const Progress& progress, Cancellation& cancellation);
  /// Ends the group, if there is one: publishes its last state, or fails all its writes.
  void sync_group() noexcept;
  /// As sync_group, but throws its failure.
  void sync_group_or_fail();
  /// Gives up the memory of the vectors that the last commit added to `old`, for the file's pages.
  void map_new_rows(const State& old) noexcept;
  void publish(std::shared_ptr<State> state) noexcept;

  std::optional<std::filesystem::path> path_;
  bool is_read_only_;
  bool follows_;  ///< Whether reads look for others' commits.
  Hardware hardware_;
  unsigned generation_ = fork_generation();

  std::shared_ptr<const State> state_;  ///< Null once closed. Guarded by fork_safe_mutex(this).
  /// Whether a write has the file's lock and has caught up, so that no read needs to.
  std::atomic<bool> is_current_{false};
  std::atomic<bool> has_seen_calls_{false};
  std::atomic<std::uint64_t> loads_{0};  ///< Those that may have changed records.
  std::atomic<std::uint64_t> reported_loads_{0};

  WriteQueue small_writes_;
  WriteMutex mutex_;  ///< Guards the next four.
  bool is_closing_ = false;
  std::optional<store::Database> file_;
  std::optional<Group> group_;    ///< It ends with the turn, if not before.
  bool has_stale_index_ = false;  ///< Whether the id index has rows of a write that failed.

  Maintenance maintenance_{*this};
};

}  // namespace nearfield::collection
