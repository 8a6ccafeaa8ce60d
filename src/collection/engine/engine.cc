#include "collection/engine/engine.h"

#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <utility>

#include "base/log.h"
#include "collection/engine/settings.h"
#include "collection/engine/state_file.h"
#include "runtime/statistics.h"
#include "store/files.h"
#include "store/locks.h"
#include "store/saving.h"

namespace nearfield::collection {
namespace {

/// Fewer tombstones than this are never worth a compaction, nor less garbage a rewrite of the file.
constexpr std::size_t kFewTombstones = 100;
constexpr std::uint64_t kLittleGarbage = std::uint64_t{1} << 20;

/// Calls `work`, and takes back what it appended to the rows of `old` if it throws.
template <class Work>
void with_rollback(const State& old, const Work& work) {
  try {
    work();
  } catch (...) {
    old.vectors.reclaim();
    throw;
  }
}

bool has_changed(const State& next, const State& old) {
  return !next.continues(old) || next.vectors.settings() != old.vectors.settings() ||
         next.records.rows() != old.records.rows() || next.records.size() != old.records.size() ||
         next.records.updates().size() != old.records.updates().size();
}

}  // namespace

/// One thread's turn to change the state. A write also takes the file's commit lock for it.
class Engine::Turn {
 public:
  Turn(Engine& engine, Cancellation& cancellation) : engine_(engine) {
    static_cast<void>(engine.published());
    engine.mutex_.lock(cancellation);
  }
  Turn(Engine& engine, std::adopt_lock_t /*tag*/) : engine_(engine) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    if (is_queued_) {
      engine_.file_->leave_queue();
    }
    if (!has_mutex_) {
      return;
    }
    engine_.is_current_ = false;
    if (engine_.file_) {
      engine_.file_->unlock();
    }
    if (std::exchange(engine_.is_closing_, false)) {
      engine_.shut_down();
    }
    engine_.mutex_.unlock();
  }

  /// Waits for the other writers of the file, and loads their commits.
  void lock_file(const Progress& progress, Cancellation& cancellation) {
    const auto try_lock = [&](const store::Reading& load) {
      static_cast<void>(engine_.published());
      return engine_.file_->try_lock(cancellation, load);
    };
    is_queued_ = true;
    for (store::Backoff backoff; !engine_.follow_file(progress, cancellation, try_lock);) {
      cancellation.check();
      // Reads that catch up need the mutex, and must not wait for another process's write.
      engine_.mutex_.unlock();
      has_mutex_ = false;
      backoff.sleep();
      engine_.mutex_.lock(cancellation);
      has_mutex_ = true;
    }
    is_queued_ = false;
    engine_.is_current_ = true;
  }

 private:
  Engine& engine_;
  bool has_mutex_ = true;
  bool is_queued_ = false;
};

Engine::Engine(const std::optional<std::filesystem::path>& path, const CollectionOptions& options)
    : path_(path ? std::optional(store::resolve_path(*path, "open")) : std::nullopt),
      is_read_only_(options.read_only),
      follows_(path_ && (is_read_only_ ? options.follow : !options.exclusive)),
      devices_(runtime::choose_devices(options.device)) {
  const store::Settings settings = index::VectorStore::settings_for(options);
  Cancellation cancellation(options.timeout, options.interrupt);
  runtime::Operation operation(runtime::Operation::kLoad, 0);
  if (is_read_only_ && options.exclusive) {
    refuse("exclusive is for a writer, but the collection is read_only");
  }
  if (!path_) {
    if (is_read_only_) {
      refuse("read_only needs a path");
    }
    publish(std::make_shared<State>(index::VectorStore(settings, devices_)));
    return;
  }
  using Role = store::Database::Role;
  if (!is_read_only_) {
    index::VectorStore::check_devices(settings, devices_);  // Before a file is made.
    store::save_file(*path_, store::Saving::kCreate, nullptr, cancellation, [&](auto& frames) {
      const State empty(index::VectorStore(settings, runtime::choose_devices("cpu")));
      save_state(frames, empty, nullptr, {}, cancellation);
    });
  }
  file_.emplace(*path_, is_read_only_
                            ? Role::kReader
                            : (options.exclusive ? Role::kExclusiveWriter : Role::kWriter));
  index::retry_if_lost([&] {
    file_->catch_up(cancellation, [&](const store::Changes& changes) {
      check_agreement(options, changes);
      load(changes, options.progress, cancellation);
    });
  });
  operation.set_items(state_->records.rows());
  if (is_read_only_) {
    return;
  }
  if (settings.dim > 0 && !state_->vectors.dim()) {
    write({.timeout = cancellation.remaining(), .interrupt = options.interrupt}, [&](Edit& edit) {
      if (const std::size_t dim = edit.old.vectors.dim().value_or(settings.dim);
          dim != settings.dim) {
        refuse("dim is ", settings.dim, ", but ", *path_, " has ", dim);
      }
      if (!edit.old.vectors.dim()) {
        edit.next.vectors = edit.old.vectors.emptied(settings.dim);
      }
    });
  }
  checkpoint_if_idle(saved_graph_rows_ / 10);
}

std::shared_ptr<const State> Engine::published() const {
  if (path_ && !is_read_only_ && is_inherited()) {
    fail(ErrorCode::kStorageError, *path_,
         " was opened before a fork; open it again in this process");
  }
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (!state_) {
    refuse("the collection is closed");
  }
  return state_;
}

std::shared_ptr<const State> Engine::state(const CallOptions& options) {
  if (follows_ && !is_current_ && !mutex_.is_held_here() && published() && file_->is_behind()) {
    Cancellation cancellation(options.timeout, options.interrupt);
    if (mutex_.lock_unless(cancellation, [this] { return is_current_.load(); })) {
      const Turn turn(*this, std::adopt_lock);
      follow_file({}, cancellation, [&](const store::Reading& load) {
        return published() && file_->catch_up(cancellation, load, /*may_be_missing=*/true);
      });
    }
  }
  return published();
}

std::shared_ptr<const State> Engine::lasting_state(const CallOptions& options) {
  if (path_ && published()->vectors.is_lost()) {
    lock_and_rescue(options);
  }
  return state(options);
}

void Engine::read(const CallOptions& options, const std::function<void(const State&)>& work) {
  if (path_) {
    index::retry_if_lost([&] { work(*state(options)); }, [&] { lock_and_rescue(options); });
  } else {
    work(*published());
  }
}

bool Engine::refresh(const CallOptions& options) {
  if (!path_ || !is_read_only_) {
    const std::shared_ptr<const State> before = published();
    return state(options) != before;
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  const Turn turn(*this, cancellation);
  const bool has_moved =
      follow_file(options.progress, cancellation, [&](const store::Reading& load) {
        return published() && file_->catch_up(cancellation, load);
      });
  return std::exchange(has_changes_, false) || has_moved;
}

void Engine::write(const CallOptions& options, const std::function<void(Edit&)>& change) {
  Cancellation cancellation(options.timeout, options.interrupt);
  Turn turn(*this, cancellation);
  if (is_read_only_) {
    refuse("the collection is read-only");
  }
  if (file_) {
    turn.lock_file(options.progress, cancellation);
  }
  const auto attempt = [&] {
    const std::shared_ptr<const State> old = published();
    with_rollback(*old, [&] {
      runtime::Operation::runs_on(*devices_.devices.front());
      Edit edit{*old, old->next(), options.progress, options.interrupt, cancellation};
      change(edit);
      if (!try_compacting(edit)) {
        commit(edit, std::move(edit.next), cancellation);
      }
    });
  };
  index::retry_if_lost(attempt, [&] { rescue(options.progress, cancellation); });
  if (file_) {
    file_->sync_name();
    tidy_file();
  }
  fold_updates();
}

bool Engine::follow_file(const Progress& progress, Cancellation& cancellation,
                         const std::function<bool(const store::Reading&)>& step) {
  const auto loading = [&](const store::Changes& changes) {
    load(changes, progress, cancellation);
  };
  return index::retry_if_lost([&] { return step(loading); },
                              [&] { rescue(progress, cancellation); });
}

void Engine::load(const store::Changes& changes, const Progress& progress,
                  Cancellation& cancellation) {
  std::shared_ptr<State> state;
  if (changes.is_whole()) {
    state = std::make_shared<State>(index::VectorStore(store::read_schema(changes), devices_));
    saved_graph_rows_ = load_changes(changes, *state, progress, cancellation).value_or(0);
    compacts_again_at_ = 0;
    rewrites_again_at_ = 0;
  } else {
    const std::shared_ptr<const State> old = published();
    with_rollback(*old, [&] {
      auto next = std::make_shared<State>(old->next());
      saved_graph_rows_ =
          load_changes(changes, *next, progress, cancellation).value_or(saved_graph_rows_);
      state = std::move(next);
    });
  }
  publish(std::move(state));
  fold_updates();
}

void Engine::lock_and_rescue(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const Turn turn(*this, cancellation);
  rescue(options.progress, cancellation);
}

void Engine::rescue(const Progress& progress, Cancellation& cancellation) {
  const std::function<void()> reload = [&] {
    has_changes_ |= file_->reload(cancellation, [&](const store::Changes& changes) {
      load(changes, progress, cancellation);
    });
  };
  published()->vectors.rescue(cancellation, file_ ? reload : nullptr);
}

// Compacting is part of the write, so that an interrupt undoes both. But the write must not fail
// for lack of the memory, disk or time to compact: deleting may be the only way to make room.
bool Engine::try_compacting(const Edit& edit) {
  const RecordStore& records = edit.next.records;
  const std::size_t tombstones = records.tombstones().size();
  if (tombstones == edit.old.records.tombstones().size() ||
      tombstones <= std::max({records.size() / 4, kFewTombstones, compacts_again_at_})) {
    return false;
  }
  const Timeout left = edit.cancellation.remaining();
  Cancellation half(left ? Timeout(*left / 2) : left, edit.interrupt);
  try {
    commit(edit, edit.next.compacted(edit.progress, half), half);
    return true;
  } catch (const Error& error) {
    constexpr std::array kShortages{ErrorCode::kOutOfMemory, ErrorCode::kStorageError,
                                    ErrorCode::kTimeout};
    if (std::ranges::count(kShortages, error.code()) == 0) {
      throw;
    }
    write_log(LogLevel::kWarning, concat("a compaction was put off: ", error.what()));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
  compacts_again_at_ = tombstones + tombstones / 4;
  return false;
}

void Engine::commit(const Edit& edit, State next, Cancellation& cancellation) {
  if (!has_changed(next, edit.old)) {
    return;
  }
  const bool continues = next.continues(edit.old);
  const auto state = std::make_shared<State>(std::move(next));
  state->records.reserve();
  if (file_) {
    save(*state, continues && !file_->is_legacy() ? &edit.old : nullptr, edit.progress,
         cancellation);
  }
  compacts_again_at_ = continues ? compacts_again_at_ : 0;
  publish(state);
}

void Engine::save(const State& state, const State* saved, const Progress& progress,
                  Cancellation& cancellation) {
  std::optional<std::uint32_t> graph_rows;
  const auto fill = [&](store::FrameWriter& frames) {
    graph_rows = save_state(frames, state, saved, progress, cancellation);
  };
  try {
    saved != nullptr ? file_->append(cancellation, fill) : file_->replace(cancellation, fill);
  } catch (const platform::FileError& error) {
    const std::uint64_t size = least_file_bytes(state);
    const std::uint64_t added =
        size - std::min(size, saved != nullptr ? least_file_bytes(*saved) : 0);
    fail(ErrorCode::kStorageError, error.what(),
         saved == nullptr ? "; this write makes a new file beside it, and renames that into place"
                          : "",
         error.cause() == std::errc::no_space_on_device
             ? concat("; it needs about ", (added >> 20) + 1, " MiB of free space")
             : "");
  }
  saved_graph_rows_ = graph_rows.value_or(saved != nullptr ? saved_graph_rows_ : 0);
}

void Engine::publish(std::shared_ptr<State> state) noexcept {
  if (state) {
    state->records.publish();
  }
  std::shared_ptr<const State> other = std::move(state);
  const std::scoped_lock lock(fork_safe_mutex(this));
  state_.swap(other);  // The old state is destroyed after the unlock.
}

void Engine::tidy_file() noexcept {
  if (file_->is_legacy()) {
    return;
  }
  try {
    const std::uint64_t size = file_->bytes();
    const std::uint64_t least = least_file_bytes(*state_);
    if (size > std::max(least + std::max(least / 2, kLittleGarbage), rewrites_again_at_)) {
      rewrites_again_at_ = size + size / 4;
      Cancellation never;
      save(*state_, nullptr, {}, never);
      rewrites_again_at_ = 0;
      file_->sync_name();
    }
    checkpoint(saved_graph_rows_ / 10);
  } catch (const std::exception& error) {
    write_log(LogLevel::kWarning, concat("tidying a file was put off: ", error.what()));
  }
}

// One batch of new rows changes neighbour lists all over the graph, so it is always saved whole.
void Engine::checkpoint(std::uint32_t tolerated_lag) {
  if (state_->vectors.linked_rows() > std::size_t{saved_graph_rows_} + tolerated_lag) {
    Cancellation never;
    std::uint32_t rows = 0;
    file_->append(never, [&](store::FrameWriter& frames) {
      rows = state_->vectors.save_graph(frames, never);
    });
    saved_graph_rows_ = rows;
  }
}

void Engine::checkpoint_if_idle(std::uint32_t tolerated_lag) noexcept {
  if (!file_ || is_read_only_ || file_->is_legacy() ||
      state_->vectors.linked_rows() <= std::size_t{saved_graph_rows_} + tolerated_lag) {
    return;
  }
  try {
    Cancellation never;
    if (!file_->is_behind() &&
        file_->try_lock(never, [&](const store::Changes& changes) { load(changes, {}, never); })) {
      checkpoint(tolerated_lag);
    }
  } catch (
      const std::exception&) {  // NOLINT(bugprone-empty-catch): the next opening links the rest.
  }
  file_->unlock();
  file_->leave_queue();
}

void Engine::fold_updates() noexcept {
  try {
    if (Cancellation never; state_->records.has_many_updates()) {
      publish(std::make_shared<State>(state_->folded(never)));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next write tries again.
  }
}

void Engine::close() noexcept {
  if (path_ && !is_read_only_ && is_inherited()) {
    return;
  }
  if (mutex_.is_held_here()) {
    is_closing_ = true;
    return;
  }
  try {
    Cancellation never;
    mutex_.lock(never);
  } catch (const Error&) {
    return;  // The parent process was in the middle of a write.
  }
  shut_down();
  mutex_.unlock();
}

void Engine::shut_down() noexcept {
  if (state_) {
    checkpoint_if_idle(0);
  }
  publish(nullptr);
  if (file_) {
    file_->close();
  }
}

}  // namespace nearfield::collection
