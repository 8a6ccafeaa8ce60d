#include "collection/engine/engine.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <new>
#include <utility>

#include "base/errors.h"
#include "collection/engine/settings.h"
#include "collection/engine/state_file.h"
#include "runtime/statistics.h"
#include "store/files.h"

namespace nearfield::collection {
namespace {

/// Fewer deleted rows than this are never worth a compaction.
constexpr std::size_t kFewTombstones = 100;

}  // namespace

/// Serialises writes. The wait can be cancelled. A write runs the caller's callbacks, and with them
/// Python's signal handlers, so a second write from the same thread is refused and not left to
/// deadlock.
class Engine::WriteLock {
 public:
  WriteLock(Engine& engine, Cancellation& cancellation) : engine_(engine) {
    static_cast<void>(engine.state());
    if (engine.lock_holder_ == std::this_thread::get_id()) {
      fail(ErrorCode::kBusy,
           "the collection cannot be written from within a callback of another write");
    }
    constexpr std::chrono::milliseconds kWait{20};
    while (!engine.writing_.try_lock_until(std::chrono::system_clock::now() + kWait)) {
      if (engine.lock_generation_ != fork_generation()) {
        fail(ErrorCode::kBusy,
             "this process was forked in the middle of a write to the collection");
      }
      cancellation.check();
    }
    engine.lock_generation_ = fork_generation();
    engine.lock_holder_ = std::this_thread::get_id();
  }
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock() {
    if (engine_.is_closing_) {
      engine_.shut_down();
    }
    engine_.lock_holder_ = std::thread::id();
    engine_.writing_.unlock();
  }

 private:
  Engine& engine_;
};

Engine::Engine(const std::optional<std::filesystem::path>& path, const CollectionOptions& options)
    : path_(path ? std::optional(store::resolve_path(*path, "open")) : std::nullopt),
      is_read_only_(options.read_only),
      devices_(runtime::choose_devices(options.device)) {
  const store::Settings settings = index::VectorStore::settings_for(options);
  Cancellation cancellation(options.timeout, options.interrupt);
  runtime::Operation operation(runtime::Operation::kLoad, 0);
  const auto open = [&](const store::Tables& tables) {
    check_agreement(options, tables);
    load(tables, nullptr, options.progress, cancellation);
    operation.set_items(loaded_.rows);
  };
  if (!path_ && is_read_only_) {
    refuse("read_only needs a path");
  } else if (!path_) {
    publish(std::make_shared<State>(index::VectorStore(settings, devices_)));
  } else if (is_read_only_) {
    index::retry_if_lost([&] { store::read_database(*path_, cancellation, open); });
  } else {
    index::VectorStore::check_devices(settings, devices_);  // Before a file is made.
    index::retry_if_lost([&] { writer_.emplace(*path_, settings, cancellation, open); });
    if (settings.dim > 0 && !state_->vectors.dim()) {
      write({}, [&](Edit& edit) { edit.next = State(edit.old.vectors.emptied(settings.dim)); });
    }
    checkpoint(*state_, saved_graph_rows_ / 10);
  }
}

std::shared_ptr<const State> Engine::state() const {
  if (path_ && is_inherited()) {
    fail(ErrorCode::kStorageError, *path_,
         " was opened before a fork; open it again in this process");
  }
  const std::scoped_lock lock(fork_safe_mutex(this));
  if (!state_) {
    refuse("the collection is closed");
  }
  return state_;
}

std::shared_ptr<const State> Engine::lasting_state(const CallOptions& options) {
  if (path_ && state()->vectors.is_lost()) {
    lock_and_rescue(options);
  }
  return state();
}

void Engine::read(const CallOptions& options, const std::function<void(const State&)>& work) {
  if (path_) {
    index::retry_if_lost([&] { work(*state()); }, [&] { lock_and_rescue(options); });
  } else {
    work(*state());
  }
}

void Engine::write(const CallOptions& options, const std::function<void(Edit&)>& change) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const WriteLock lock(*this, cancellation);
  if (is_read_only_) {
    refuse("the collection is read-only");
  }
  run_with_rollback(options.progress, cancellation, [&](const State& old) {
    runtime::Operation::runs_on(*devices_.devices.front());
    Edit edit{old, old.next(), options.progress, options.interrupt, cancellation};
    change(edit);
    if (!try_compacting(edit)) {
      commit(edit, std::move(edit.next), cancellation);
    }
  });
}

void Engine::run_with_rollback(const Progress& progress, Cancellation& cancellation,
                               const std::function<void(const State&)>& work) {
  const auto attempt = [&] {
    const std::shared_ptr<const State> old = state();
    try {
      work(*old);
    } catch (...) {
      old->vectors.reclaim();
      throw;
    }
  };
  index::retry_if_lost(attempt, [&] { rescue(progress, cancellation); });
}

void Engine::lock_and_rescue(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const WriteLock lock(*this, cancellation);
  rescue(options.progress, cancellation);
}

void Engine::rescue(const Progress& progress, Cancellation& cancellation) {
  const std::function<void()> reload = [&] {
    store::read_database(*path_, cancellation, [&](const store::Tables& tables) {
      load(tables, nullptr, progress, cancellation);
    });
  };
  state()->vectors.rescue(cancellation, path_ ? reload : nullptr);
}

// Compacting is part of the write, so that an interrupt undoes both. But the write must not fail
// for lack of the memory, disk or time to compact: deleting may be the only way to make room.
bool Engine::try_compacting(const Edit& edit) {
  const RecordStore& records = edit.next.records;
  const std::size_t tombstones = records.tombstones().size();
  if (tombstones == edit.old.records.tombstones().size() ||
      tombstones <= std::max({records.size() / 4, kFewTombstones, postponed_until_})) {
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
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
  postponed_until_ = tombstones + tombstones / 4;
  return false;
}

void Engine::commit(const Edit& edit, State next, Cancellation& cancellation) {
  const State& old = edit.old;
  const bool rewrites_file = !next.continues(old);
  const bool has_new_graph =
      rewrites_file || next.vectors.corpus().hnsw() != old.vectors.corpus().hnsw();
  if (!has_new_graph && next.records.rows() == old.records.rows() &&
      next.records.size() == old.records.size()) {
    return;
  }
  const auto state = std::make_shared<State>(std::move(next));
  state->records.reserve();
  if (writer_) {
    writer_->write(cancellation, [&](store::Tables& tables) {
      if (rewrites_file) {
        tables.restart(state->vectors.settings());
      }
      save_changes(tables, *state, edit.progress, cancellation);
      if (has_new_graph) {
        state->vectors.save_graph(tables, cancellation);
      }
    });
  }
  if (has_new_graph) {
    saved_graph_rows_ = state->vectors.linked_rows();
    postponed_until_ = 0;
  }
  publish(state);
  checkpoint(*state, saved_graph_rows_ / 10);
}

void Engine::publish(std::shared_ptr<State> state) noexcept {
  if (state) {
    state->records.publish();
  }
  std::shared_ptr<const State> other = std::move(state);
  const std::scoped_lock lock(fork_safe_mutex(this));
  state_.swap(other);  // The old state is destroyed after the unlock.
}

// One batch of new rows changes neighbour lists all over the graph, so it is always saved whole.
void Engine::checkpoint(const State& state, std::uint32_t tolerated_lag) noexcept {
  const std::uint32_t rows = state.vectors.linked_rows();
  if (!writer_ || rows <= std::size_t{saved_graph_rows_} + tolerated_lag) {
    return;
  }
  try {
    Cancellation never;
    writer_->write(never, [&](store::Tables& tables) { state.vectors.save_graph(tables, never); });
    saved_graph_rows_ = rows;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next opening catches up.
  }
}

void Engine::load(const store::Tables& tables, const State* old, const Progress& progress,
                  Cancellation& cancellation) {
  const store::Header& header = tables.header();
  const bool is_open = state_ != nullptr;
  const bool continues = old != nullptr && tables.continue_from(loaded_);
  const auto state = std::make_shared<State>(
      continues ? old->next() : State(index::VectorStore(header.settings, devices_)));
  saved_graph_rows_ = load_changes(tables, *state, progress, cancellation);
  state->records.reserve();
  publish(state);
  has_changes_ = has_changes_ || (is_open && header != loaded_);
  loaded_ = header;
}

bool Engine::refresh(const CallOptions& options) {
  if (!is_read_only_ || !path_) {
    static_cast<void>(state());
    return false;
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  const WriteLock lock(*this, cancellation);
  run_with_rollback(options.progress, cancellation, [&](const State& old) {
    store::read_database(*path_, cancellation, [&](const store::Tables& tables) {
      if (tables.header() != loaded_) {
        load(tables, &old, options.progress, cancellation);
      }
    });
  });
  return std::exchange(has_changes_, false);
}

void Engine::close() noexcept {
  if (is_inherited() && (path_ || lock_generation_ != fork_generation())) {
    return;
  }
  if (lock_holder_ == std::this_thread::get_id()) {
    is_closing_ = true;
    return;
  }
  const std::scoped_lock lock(writing_);
  shut_down();
}

void Engine::shut_down() noexcept {
  if (state_) {
    checkpoint(*state_, 0);
  }
  writer_.reset();
  publish(nullptr);
}

}  // namespace nearfield::collection
