#include "collection/engine/engine.h"

#include <string>
#include <utility>

#include "collection/engine/options.h"
#include "collection/engine/turn.h"
#include "collection/state/state_file.h"
#include "runtime/statistics.h"
#include "store/files.h"
#include "store/saving.h"

namespace nearfield::collection {

Engine::Engine(const std::optional<std::filesystem::path>& path, const CollectionOptions& options)
    : path_(path ? std::optional(store::resolve_path(*path, "open")) : std::nullopt),
      is_read_only_(options.read_only),
      follows_(path_ && (is_read_only_ ? options.follow : !options.exclusive)),
      hardware_{runtime::choose_devices(options.device), options.sketch},
      mutex_(is_read_only_ ? std::function<void()>([this] {
        file_->abandon_load();
        has_stale_index_ = true;
      })
                           : nullptr) {
  Cancellation cancellation(options.timeout, options.interrupt);
  runtime::Operation operation(runtime::Operation::kLoad, 0);
  if (is_read_only_ && options.exclusive) {
    refuse("exclusive is for a writer, but the collection is read_only");
  }
  if (!path_) {
    if (is_read_only_ || options.mmap.value_or(false)) {
      refuse(is_read_only_ ? "read_only" : "mmap", " needs a path");
    }
    publish(std::make_shared<State>(state_for(options, hardware_)));
    return;
  }
  // Bad options are refused before a file is made. The CPU checks them, so that a GPU starts only
  // for what the file has.
  const Hardware on_cpu{runtime::choose_devices("cpu"), options.sketch};
  State empty = state_for(options, on_cpu);
  if (!is_read_only_) {
    empty.fields.for_each_store([&](const index::VectorStore& store) {
      index::VectorStore::check_devices(store.settings(), hardware_.devices);
    });
    store::save_file(*path_, store::Saving::kCreate, nullptr, cancellation,
                     [&](store::Draft& draft) { save_state(draft, empty, {}, cancellation); });
  }
  using Role = store::Database::Role;
  const Role writer = options.exclusive ? Role::kExclusiveWriter : Role::kWriter;
  file_.emplace(*path_, is_read_only_ ? Role::kReader : writer, options.mmap);
  const std::string name = concat(*path_);
  bool lacks_something = false;
  index::retry_if_lost([&] {
    file_->catch_up(cancellation, [&](const store::Changes& changes) {
      lacks_something = check_options(options, FieldSet(on_cpu, changes), name);
      load(changes, options.progress, cancellation);
    });
  });
  reported_loads_ = loads_.load();
  operation.set_items(state_->records.rows());
  const CallOptions rest{options.progress, cancellation.remaining(), options.interrupt};
  if (lacks_something && !is_read_only_) {
    write(rest, std::nullopt, [&](Edit& edit) {
      apply_options(options, edit.next.fields, edit.next.records, edit.task(), name);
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
  maintenance_.finish_reload({}, cancellation);
  return published();
}

std::shared_ptr<const State> Engine::lasting_state(const CallOptions& options) {
  note_call();
  if (path_ && published()->fields.any_store(&index::VectorStore::is_lost)) {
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
  runtime::Operation::runs_on(*hardware_.devices.devices.front());
  index::retry_if_lost([&] { maintenance_.compact(options.progress, cancellation); },
                       [&] { lock_and_rescue(options); });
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
    group_->last->records.publish();  // Earlier states ignore its rows.
    group_->is_indexed = true;
    return group_->last;
  }
  if (has_stale_index_) {
    auto next = std::make_shared<State>(published()->next());
    next->reindex();
    publish(std::move(next));
    has_stale_index_ = false;
  }
  return published();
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
  publish(nullptr);
  if (file_) {
    file_->close();
  }
  mutex_.unlock();
}

}  // namespace nearfield::collection
