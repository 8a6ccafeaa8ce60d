// How the engine commits a write: alone, in a group, or as a new file.
#include <algorithm>
#include <array>
#include <exception>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/scope_exit.h"
#include "collection/engine/failures.h"
#include "collection/engine/turn.h"
#include "collection/state/state_file.h"
#include "runtime/statistics.h"

namespace nearfield::collection {
namespace {

/// A leader's interrupt may make a write of its own, which must not wait for that leader.
constinit thread_local bool is_leading = false;

/// Throws a copy of the group's error, if any, so that the callers' threads share no exception.
void check_outcome(const std::shared_future<void>& synced) {
  try {
    synced.get();
  } catch (const Error& error) {
    fail(error.code(), error.what());
  }
}

}  // namespace

void Engine::write(const CallOptions& options, std::optional<std::size_t> named_ids,
                   const Change& change) {
  Cancellation cancellation(options.timeout, options.interrupt);
  refuse_if_read_only();
  note_call();
  maintenance_.throttle(named_ids.value_or(1), cancellation);
  runtime::Operation::runs_on(*hardware_.devices.devices.front());
  PendingWrite write{change, options, cancellation};
  if (!file_ || options.progress || is_leading ||
      named_ids.value_or(SIZE_MAX) > kMostIdsOfSmallWrite) {
    write_alone(write);
    return;
  }
  mutex_.refuse_callback();
  if (small_writes_.join(write)) {
    write_group(write);
  }
  if (write.error) {
    std::rethrow_exception(write.error);
  }
  if (write.synced.valid()) {
    check_outcome(write.synced);
  }
}

void Engine::write_alone(PendingWrite& write) {
  {
    Turn turn(*this, write.cancellation);
    if (file_) {
      turn.lock_file(write.options.progress, write.cancellation);
    }
    const std::shared_ptr<const State> old = apply(write.change, write.options, write.cancellation);
    if (group_) {
      sync_group_or_fail();
      map_new_rows(*old);
    } else if (file_) {
      file_->sync_name();
    }
  }
  maintenance_.notice();
}

void Engine::write_group(PendingWrite& own) {
  // A larger group would keep its first writes waiting.
  std::array<PendingWrite*, 63> others{};
  std::size_t taken = 0;
  is_leading = true;
  const ScopeExit resign([&] {
    is_leading = false;
    maintenance_.notice();
    small_writes_.resign(std::span(others).first(taken));
  });
  Turn turn(*this, own.cancellation);
  turn.lock_file({}, own.cancellation);
  add_to_group(own, own.options, own.cancellation);
  while (taken < others.size()) {
    PendingWrite* write = small_writes_.take();
    if (write == nullptr) {
      break;
    }
    others[taken++] = write;
    // Its interrupt belongs to its own thread.
    const CallOptions options{.timeout = write->cancellation.remaining()};
    Cancellation cancellation(options.timeout, options.interrupt);
    add_to_group(*write, options, cancellation);
  }
}

void Engine::add_to_group(PendingWrite& write, const CallOptions& options,
                          Cancellation& cancellation) noexcept {
  try {
    apply(write.change, options, cancellation);
    if (group_) {
      write.synced = group_->synced;
    } else {
      file_->sync_name();
    }
  } catch (...) {
    write.error = std::current_exception();
    sync_group();  // A failed append can be removed only once the commits before it are durable.
  }
}

std::shared_ptr<const State> Engine::apply(const Change& change, const CallOptions& options,
                                           Cancellation& cancellation) {
  std::shared_ptr<const State> old;
  const auto attempt = [&] {
    old = latest();
    with_rollback(*old, [&] {
      State next = old->next();
      Edit edit{*old, next, options.progress, options.interrupt, cancellation};
      try {
        change(edit);
        if (!try_compacting(edit)) {
          commit(edit, std::move(next), cancellation);
        }
      } catch (...) {
        has_stale_index_ |= edit.is_indexed;
        throw;
      }
    });
  };
  index::retry_if_lost(attempt, [&] {
    old = nullptr;
    rescue(options.progress, cancellation);
  });
  return old;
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
  if (!next.differs_from(edit.old)) {
    return;
  }
  if (!next.fields.has_schema_of(edit.old.fields)) {
    next.renew_schema_version();
  }
  const auto state = std::make_shared<State>(std::move(next));
  const bool continues = state->continues(edit.old);
  continues ? state->records.reserve() : state->records.reserve_spare();
  if (file_ && continues && !file_->is_legacy()) {
    std::optional<Group> first = group_ ? std::nullopt : std::optional(Group{});
    const std::uint64_t bytes = least_file_bytes(*state);
    explain_file_errors(bytes - std::min(bytes, least_file_bytes(edit.old)), /*replaces=*/false,
                        [&] {
                          file_->append(cancellation, [&](store::FrameWriter& frames) {
                            save_state(frames, *state, &edit.old, edit.progress, cancellation);
                          });
                        });
    Group& group = group_ ? *group_ : group_.emplace(*std::move(first));
    group.last = state;
    group.is_indexed |= edit.is_indexed;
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
    state_->fields.reclaim();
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

}  // namespace nearfield::collection
