#include "collection/engine/engine.h"

#include <algorithm>
#include <exception>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/scope_exit.h"
#include "collection/engine/failures.h"
#include "collection/engine/settings.h"
#include "collection/state/state_file.h"
#include "runtime/statistics.h"
#include "store/files.h"
#include "store/locks.h"
#include "store/saving.h"

namespace nearfield::collection {
namespace {

/// A write of more ids would keep the others of its group waiting, as would a larger group.
constexpr std::size_t kMostIdsToJoin = 32;
constexpr std::size_t kLargestGroup = 64;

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

/// Throws a copy of the group's error, if any, so that the callers' threads share no exception.
void check_outcome(const std::shared_future<void>& synced) {
  try {
    synced.get();
  } catch (const Error& error) {
    fail(error.code(), error.what());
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
  enum class Kind : std::uint8_t {
    kPlain,
    kJoining,      ///< It may add to a group. The others sync any group first.
    kMaintenance,  ///< It changes no memory in place, so a forked child need not wait for it.
  };

  Turn(Engine& engine, Cancellation& cancellation, Kind kind = Kind::kPlain)
      : engine_(engine), kind_(kind) {
    static_cast<void>(engine.published());
    lock_mutex(cancellation);
  }
  Turn(Engine& engine, std::adopt_lock_t /*tag*/) : engine_(engine) { begin(); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    if (is_queued_) {
      engine_.file_->leave_queue();
    }
    if (has_mutex_ && !passes_group_on_) {
      engine_.sync_group();
      engine_.is_current_ = false;
      if (engine_.file_) {
        engine_.file_->unlock();
      }
    }
    if (has_mutex_) {
      unlock_mutex();
    }
    if (closes_) {
      engine_.close();
    }
  }

  /// Waits for the other writers of the file, and loads their commits.
  void lock_file(const Progress& progress, Cancellation& cancellation) {
    const auto try_lock = [&](const store::Reading& load) {
      return engine_.published() && engine_.file_->try_lock(cancellation, load);
    };
    // A group has the lock already.
    for (store::Backoff backoff; !engine_.group_;) {
      is_queued_ = true;
      if (engine_.follow_file(progress, cancellation, try_lock)) {
        break;
      }
      cancellation.check();
      // Reads that catch up need the mutex, and must not wait for another process's write.
      unlock_mutex();
      backoff.sleep();
      lock_mutex(cancellation);
    }
    is_queued_ = false;
    engine_.is_current_ = true;
  }

  /// Leaves the group open, if another write is waiting that could join it.
  void offer_group() noexcept {
    Group& group = *engine_.group_;
    passes_group_on_ = engine_.waiting_joiners_ > 0 && group.size < kLargestGroup;
    if (passes_group_on_) {
      group.last->records.publish();  // Earlier states ignore its rows.
      group.is_indexed = true;
    }
  }

 private:
  void lock_mutex(Cancellation& cancellation) {
    const std::size_t joins = kind_ == Kind::kJoining ? 1 : 0;
    engine_.waiting_joiners_ += joins;
    const ScopeExit arrived([&] { engine_.waiting_joiners_ -= joins; });
    engine_.mutex_.lock(cancellation);
    begin();
  }

  void unlock_mutex() noexcept {
    closes_ |= std::exchange(engine_.is_closing_, false);
    has_mutex_ = false;
    engine_.mutex_.unlock();
  }

  void begin() noexcept {
    has_mutex_ = true;
    if (kind_ != Kind::kMaintenance) {
      engine_.mutex_.begin_changes();
    }
    if (kind_ != Kind::kJoining) {
      engine_.sync_group();
    }
  }

  Engine& engine_;
  Kind kind_ = Kind::kPlain;
  bool has_mutex_ = false;
  bool is_queued_ = false;
  bool passes_group_on_ = false;
  bool closes_ = false;  ///< Whether a callback has called `close` during this turn.
};

Engine::Engine(const std::optional<std::filesystem::path>& path, const CollectionOptions& options)
    : path_(path ? std::optional(store::resolve_path(*path, "open")) : std::nullopt),
      is_read_only_(options.read_only),
      follows_(path_ && (is_read_only_ ? options.follow : !options.exclusive)),
      devices_(runtime::choose_devices(options.device)),
      sketch_(options.sketch),
      mutex_(is_read_only_ ? std::function<void()>([this] {
        file_->abandon_load();
        has_stale_index_ = true;
      })
                           : nullptr) {
  const store::Settings settings = index::VectorStore::settings_for(options);
  Cancellation cancellation(options.timeout, options.interrupt);
  runtime::Operation operation(runtime::Operation::kLoad, 0);
  if (is_read_only_ && options.exclusive) {
    refuse("exclusive is for a writer, but the collection is read_only");
  }
  if (!path_) {
    if (is_read_only_ || options.mmap.value_or(false)) {
      refuse(is_read_only_ ? "read_only" : "mmap", " needs a path");
    }
    publish(std::make_shared<State>(index::VectorStore(settings, devices_, sketch_)));
    return;
  }
  using Role = store::Database::Role;
  if (!is_read_only_) {
    index::VectorStore::check_devices(settings, devices_);  // Before a file is made.
    store::save_file(*path_, store::Saving::kCreate, nullptr, cancellation, [&](auto& draft) {
      State empty(index::VectorStore(settings, runtime::choose_devices("cpu")));
      save_state(draft, empty, {}, cancellation);
    });
  }
  const Role writer = options.exclusive ? Role::kExclusiveWriter : Role::kWriter;
  file_.emplace(*path_, is_read_only_ ? Role::kReader : writer, options.mmap);
  index::retry_if_lost([&] {
    file_->catch_up(cancellation, [&](const store::Changes& changes) {
      check_agreement(options, changes);
      load(changes, options.progress, cancellation);
    });
  });
  reported_loads_ = loads_.load();
  operation.set_items(state_->records.rows());
  const CallOptions rest{options.progress, cancellation.remaining(), options.interrupt};
  if (!is_read_only_ && settings.dim > 0 && !state_->vectors.dim()) {
    write(rest, std::nullopt, [&](Edit& edit) {
      if (const std::size_t dim = edit.old.vectors.dim().value_or(settings.dim);
          dim != settings.dim) {
        refuse("dim is ", settings.dim, ", but ", *path_, " has ", dim);
      }
      if (!edit.old.vectors.dim()) {
        edit.next.vectors = edit.old.vectors.emptied(settings.dim);
      }
    });
  }
  maintenance_.compact_if_overdue(rest);
  maintenance_.notice();
}

// It looks first, so that threads which search share the cache line.
void Engine::note_call() noexcept {
  if (!has_seen_calls_) {
    has_seen_calls_ = true;
  }
}

void Engine::refuse_if_read_only() const {
  if (published() && is_read_only_) {
    refuse("the collection is read-only");
  }
}

bool Engine::is_inherited_writer() const noexcept {
  return path_ && !is_read_only_ && generation_ != fork_generation();
}

std::shared_ptr<const State> Engine::published_if_open() const noexcept {
  const std::scoped_lock lock(fork_safe_mutex(this));
  return state_;
}

std::shared_ptr<const State> Engine::published() const {
  if (is_inherited_writer()) {
    fail(ErrorCode::kStorageError, *path_,
         " was opened before a fork; open it again in this process");
  }
  std::shared_ptr<const State> state = published_if_open();
  if (!state) {
    refuse("the collection is closed");
  }
  return state;
}

void Engine::catch_up(Cancellation& cancellation) {
  if (!follows_ || is_current_ || mutex_.is_held_here() || !published() || !file_->is_behind() ||
      !mutex_.lock_unless(cancellation, [this] { return is_current_.load(); })) {
    return;
  }
  const Turn turn(*this, std::adopt_lock);
  follow_file({}, cancellation, [&](const store::Reading& load) {
    return published() && file_->catch_up(cancellation, load, /*may_be_missing=*/true);
  });
  maintenance_.notice();
}

std::shared_ptr<const State> Engine::state(const CallOptions& options) {
  if (follows_) {
    Cancellation cancellation(options.timeout, options.interrupt);
    catch_up(cancellation);
  }
  return published();
}

std::shared_ptr<const State> Engine::state_for_maintenance(Cancellation& cancellation) {
  if (!is_read_only_) {
    catch_up(cancellation);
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
  note_call();
  if (path_) {
    index::retry_if_lost([&] { work(*state(options)); }, [&] { lock_and_rescue(options); });
  } else {
    work(*published());
  }
}

bool Engine::refresh(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const std::uint64_t before = follows_ ? loads_ : reported_loads_;
  if (is_read_only_) {
    const Turn turn(*this, cancellation);
    follow_file(options.progress, cancellation, [&](const store::Reading& load) {
      return published() && file_->catch_up(cancellation, load);
    });
    maintenance_.notice();
  } else if (published()) {
    catch_up(cancellation);
  }
  return (reported_loads_ = loads_.load()) != before;
}

void Engine::settle(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  mutex_.refuse_callback();
  read(options,
       [&](const State& /*state*/) { maintenance_.settle(options.progress, cancellation); });
}

void Engine::compact(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  refuse_if_read_only();
  mutex_.refuse_callback();
  runtime::Operation::runs_on(*devices_.devices.front());
  index::retry_if_lost([&] { maintenance_.compact(options.progress, cancellation); },
                       [&] { lock_and_rescue(options); });
}

void Engine::write(const CallOptions& options, std::optional<std::size_t> named_ids,
                   const std::function<void(Edit&)>& change) {
  Cancellation cancellation(options.timeout, options.interrupt);
  refuse_if_read_only();
  note_call();
  maintenance_.throttle(named_ids.value_or(1), cancellation);
  const bool joins = file_ && !options.progress && named_ids.value_or(SIZE_MAX) <= kMostIdsToJoin;
  std::shared_future<void> synced;
  {
    Turn turn(*this, cancellation, joins ? Turn::Kind::kJoining : Turn::Kind::kPlain);
    if (file_) {
      turn.lock_file(options.progress, cancellation);
    }
    std::shared_ptr<const State> old;
    const auto attempt = [&] {
      old = latest();
      with_rollback(*old, [&] {
        runtime::Operation::runs_on(*devices_.devices.front());
        Edit edit{*old, old->next(), options.progress, options.interrupt, cancellation};
        change(edit);
        if (!try_compacting(edit)) {
          commit(edit, std::move(edit.next), cancellation);
        }
      });
    };
    index::retry_if_lost(attempt, [&] {
      old = nullptr;
      rescue(options.progress, cancellation);
    });
    if (group_ && joins) {
      synced = group_->synced;
      turn.offer_group();
    } else if (group_) {
      sync_group_or_fail();
      map_new_rows(*old);
    } else if (file_) {
      file_->sync_name();
    }
  }
  if (synced.valid()) {
    wait_for_sync(synced);
  }
  maintenance_.notice();
}

// The write cannot be taken back any more, so this wait cannot be cancelled.
void Engine::wait_for_sync(const std::shared_future<void>& synced) {
  using namespace std::chrono_literals;
  Cancellation never;
  const auto is_over = [&] { return synced.wait_for(0s) == std::future_status::ready; };
  while (synced.wait_for(2ms) != std::future_status::ready) {
    // The write that was waiting may have given up.
    if (waiting_joiners_ == 0 && mutex_.lock_unless(never, is_over)) {
      const Turn turn(*this, std::adopt_lock);
    }
  }
  check_outcome(synced);
}

void Engine::maintain(Cancellation& cancellation, bool locks_file, const Step& step) {
  std::shared_ptr<const State> now;  // Freeing it may be slow, so it outlives the turn.
  Turn turn(*this, cancellation, Turn::Kind::kMaintenance);
  if (locks_file) {
    turn.lock_file({}, cancellation);
  }
  now = latest();
  const auto next = std::make_shared<std::optional<State>>();  // Nothing may fail after the step.
  *next = step(*now, locks_file ? &*file_ : nullptr);
  if (*next) {
    publish({next, &**next});
  }
  if (locks_file) {
    file_->sync_name();
  }
}

std::shared_ptr<const State> Engine::latest() {
  if (group_) {
    return group_->last;
  }
  if (has_stale_index_) {
    auto next = std::make_shared<State>(published()->next());
    next->records.reindex();
    publish(std::move(next));
    has_stale_index_ = false;
  }
  return published();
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
    state =
        std::make_shared<State>(index::VectorStore(store::read_schema(changes), devices_, sketch_));
    load_changes(changes, *state, /*links=*/true, progress, cancellation);
    is_read_only_ ? state->records.reserve() : state->records.reserve_spare();
  } else {
    const std::shared_ptr<const State> old = latest();
    with_rollback(*old, [&] {
      auto next = std::make_shared<State>(old->next());
      load_changes(changes, *next, /*links=*/false, progress, cancellation);
      next->records.reserve();
      state = std::move(next);
    });
  }
  loads_ += changes.is_whole() || has_changed(*state, *published()) ? 1 : 0;
  publish(std::move(state));
}

void Engine::lock_and_rescue(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const Turn turn(*this, cancellation);
  rescue(options.progress, cancellation);
}

void Engine::rescue(const Progress& progress, Cancellation& cancellation) {
  sync_group();
  const std::function<void()> reload = [&] {
    const bool has_moved = file_->reload(cancellation, [&](const store::Changes& changes) {
      load(changes, progress, cancellation);
    });
    loads_ -= has_moved ? 0 : 1;
  };
  published()->vectors.rescue(cancellation, file_ ? reload : nullptr);
}

// Such a write takes long anyway, and its process may not live to see a compaction in the
// background. But it must not fail for lack of the memory, disk or time to compact: deleting may be
// the only way to make room.
bool Engine::try_compacting(const Edit& edit) {
  const RecordStore& records = edit.next.records;
  if (!edit.next.continues(edit.old) || (file_ && file_->is_mapped()) ||
      static_cast<double>(records.tombstones().size() - edit.old.records.tombstones().size()) <=
          Backlog::tolerated_tombstones(records)) {
    return false;
  }
  const Timeout left = edit.cancellation.remaining();
  Cancellation half(left ? Timeout(*left / 2) : left, edit.interrupt);
  const std::optional<std::string> cause =
      shortage_in([&] { commit(edit, edit.next.compacted(edit.progress, half), half); });
  if (cause) {
    write_log(LogLevel::kWarning, concat("a compaction was put off: ", *cause));
  }
  return !cause;
}

void Engine::commit(const Edit& edit, State next, Cancellation& cancellation) {
  if (!has_changed(next, edit.old)) {
    return;
  }
  const auto state = std::make_shared<State>(std::move(next));
  const bool continues = state->continues(edit.old);
  continues ? state->records.reserve() : state->records.reserve_spare();
  if (file_ && continues && !file_->is_legacy()) {
    std::optional<Group> first = group_ ? std::nullopt : std::make_optional<Group>();
    const std::uint64_t bytes = least_file_bytes(*state);
    explain_file_errors(bytes - std::min(bytes, least_file_bytes(edit.old)), /*replaces=*/false,
                        [&] {
                          file_->append(cancellation, [&](store::FrameWriter& frames) {
                            save_state(frames, *state, &edit.old, edit.progress, cancellation);
                          });
                        });
    Group& group = group_ ? *group_ : group_.emplace(*std::move(first));
    group.last = state;
    ++group.size;
    return;
  }
  if (file_) {
    sync_group_or_fail();
    replace_file(*state, edit.progress, cancellation);
  }
  publish(state);
}

void Engine::replace_file(State& state, const Progress& progress, Cancellation& cancellation) {
  explain_file_errors(least_file_bytes(state), /*replaces=*/true, [&] {
    if (state.records.rows() == 0) {
      file_->release_reserve();
    }
    const std::unique_ptr<store::Draft> draft =
        file_->draft(cancellation, store::Draft::Author::kCall);
    save_state(*draft, state, progress, cancellation);
    file_->replace(*draft, cancellation);
  });
}

void Engine::sync_group() noexcept {
  if (!group_) {
    return;
  }
  try {
    file_->sync();
    publish(std::move(group_->last));
    group_->outcome.set_value();
  } catch (...) {
    has_stale_index_ |= group_->is_indexed;
    state_->vectors.reclaim();
    group_->outcome.set_exception(std::current_exception());
  }
  group_.reset();
}

void Engine::sync_group_or_fail() {
  if (group_) {
    const std::shared_future<void> synced = group_->synced;
    sync_group();
    check_outcome(synced);
  }
}

void Engine::map_new_rows(const State& old) noexcept {
  const index::VectorStore written = state_->vectors;
  if (!file_->is_mapped() || !written.can_be_mapped() ||
      written.file_bytes() < old.vectors.file_bytes() + store::kLargeCommitBytes) {
    return;
  }
  try {
    Cancellation never;
    file_->reread(never, [&](const store::Changes& changes) {
      auto next = std::make_shared<State>(state_->next());
      next->vectors = changes.is_whole() ? written.emptied() : old.vectors;
      next->vectors.load(changes, /*links=*/false, {}, never);
      next->vectors.take_graphs(written, never);
      publish(std::move(next));
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the rows stay in memory.
  }
}

void Engine::publish(std::shared_ptr<State> state) noexcept {
  if (state) {
    state->records.publish();
  }
  std::shared_ptr<const State> other = std::move(state);
  const std::scoped_lock lock(fork_safe_mutex(this));
  state_.swap(other);  // The old state is destroyed after the unlock.
}

void Engine::close() noexcept {
  if (is_inherited_writer()) {
    return;
  }
  if (mutex_.is_held_here()) {
    is_closing_ = true;
    return;
  }
  maintenance_.close();
  try {
    Cancellation never;
    mutex_.lock(never);
  } catch (const Error&) {
    return;  // The parent process was in the middle of a write.
  }
  sync_group();
  publish(nullptr);
  if (file_) {
    file_->close();
  }
  mutex_.unlock();
}

}  // namespace nearfield::collection
