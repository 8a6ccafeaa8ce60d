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

#include "collection/edits.h"
#include "index/arrangement.h"
#include "runtime/registry.h"
#include "store/database.h"

namespace nearfield::collection {

/// What a Collection is: its current state, and the way from each to the next. Thread-safe.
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

  /// Throws if it is closed, or has a file and was inherited through fork.
  [[nodiscard]] std::shared_ptr<const State> state() const;

  /// The same for a reader that will come back to it. One that is known to have lost its rows with
  /// a GPU is first replaced by the file's.
  [[nodiscard]] std::shared_ptr<const State> lasting_state(const CallOptions& options);

  /// Returns `work(state)`. If the state's rows were lost with a GPU, the file's take their place.
  template <class Work>
  auto read(const CallOptions& options, const Work& work) {
    try {
      return work(*state());
    } catch (const index::RowsLost&) {
      if (!path_) {
        throw;
      }
    }
    recover(options);
    return work(*state());
  }

  /// `change` adds to the edit's contents, changes their index, or replaces them with fresh ones.
  void write(const CallOptions& options, const std::function<void(Edit&)>& change);

  bool refresh(const CallOptions& options);
  void close() noexcept;

 private:
  class Turn;

  /// Makes the tables' contents the current ones, going on from `old` where it can.
  void load(const store::Tables& tables, const State* old, const Progress& progress,
            Cancellation& cancellation);
  void recover(const CallOptions& options);
  /// In a turn: has the current rows on the host, from the file if they are nowhere else.
  void leave_gpu(const Progress& progress, Cancellation& cancellation);
  /// In a turn: calls `work`, and again after leave_gpu if a GPU lost rows meanwhile.
  void persevere(const Progress& progress, Cancellation& cancellation,
                 const std::function<void()>& work);
  [[nodiscard]] bool try_compacting(const Edit& edit);
  void commit(const Edit& edit, Contents next, Cancellation& cancellation);
  /// In a turn.
  void shut() noexcept;
  void publish(std::shared_ptr<State> state) noexcept;
  /// Saves the graph if it has so many more rows than the file's. The records are safe either way.
  void checkpoint(const Contents& contents, std::uint32_t tolerated_lag) noexcept;
  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != fork_generation(); }

  std::optional<std::filesystem::path> path_;
  bool is_read_only_;
  runtime::Siting siting_;
  unsigned generation_ = fork_generation();

  std::shared_ptr<const State>
      state_;  ///< Null once closed. Guarded by this engine's fork_safe_mutex.

  /// The thread whose turn it is to write, and the generation of its process.
  std::atomic<std::thread::id> turn_holder_;
  std::atomic<unsigned> turn_generation_{generation_};

  std::timed_mutex turn_;  ///< Guards the rest.
  bool is_closing_ = false;
  std::optional<store::Writer> writer_;
  store::Header loaded_;   ///< The file's, when it was last read.
  bool has_news_ = false;  ///< Whether it has been read further since the opening or a refresh.
  std::uint32_t saved_graph_rows_ = 0;
  std::size_t postponed_until_ = 0;  ///< The deletions at which a failed compaction is tried again.
};

}  // namespace nearfield::collection
