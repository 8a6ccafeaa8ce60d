// How the engine takes states from the file: others' commits, and its own after a GPU has failed
// or to map them.
#include <algorithm>
#include <exception>
#include <utility>

#include "collection/engine/turn.h"
#include "collection/state/state_file.h"

namespace nearfield::collection {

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

bool Engine::follow_file(const Progress& progress, Cancellation& cancellation,
                         const std::function<bool(const store::Reading&)>& step) {
  const auto loading = [&](const store::Changes& changes) {
    load(changes, progress, cancellation);
  };
  return index::retry_if_lost([&] { return step(loading); },
                              [&] { rescue(progress, cancellation); });
}

std::shared_ptr<State> Engine::loaded(const store::Changes& changes, const State* old,
                                      const Task& task) const {
  if (changes.is_whole()) {
    auto state = std::make_shared<State>(FieldSet(hardware_, changes));
    // Only opening waits for a graph. Later, a writer may be building it already.
    const bool links = !published_if_open();
    load_changes(changes, *state, links, task.progress, task.cancellation);
    is_read_only_ ? state->records.reserve() : state->records.reserve_spare();
    return state;
  }
  auto next = std::make_shared<State>(old->next());
  with_rollback(*old, [&] {
    load_changes(changes, *next, /*links=*/false, task.progress, task.cancellation);
    next->records.reserve();
  });
  return next;
}

void Engine::load(const store::Changes& changes, const Progress& progress,
                  Cancellation& cancellation) {
  std::shared_ptr<State> state =
      loaded(changes, changes.is_whole() ? nullptr : latest().get(), {progress, cancellation});
  loads_ += changes.is_whole() || state->differs_from(*published()) ? 1 : 0;
  publish(std::move(state));
}

void Engine::reload(const Progress& progress, Cancellation& cancellation) {
  store::Database::Bookmark bookmark;
  std::shared_ptr<State> fresh;
  const auto go_on = [&] {
    return file_->continue_reload(bookmark, cancellation, [&](const store::Changes& changes) {
      fresh = loaded(changes, fresh.get(), {progress, cancellation});
      fresh->records.publish();
    });
  };
  // Each round has fewer commits to load, which leaves few for the turn.
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds && go_on(); ++round) {
    fresh->prepare_like(*published(), cancellation);
  }
  std::shared_ptr<const State> old;  // Freeing it may be slow, so it outlives the turn.
  const Turn turn(*this, cancellation);
  old = published();
  if (file_->awaits_reload()) {
    go_on();
    file_->finish_reload(bookmark);
    publish(std::move(fresh));
  }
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
  published()->fields.rescue(cancellation, file_ ? reload : nullptr);
}

void Engine::map_new_rows(const State& old) noexcept {
  const auto old_store = [&](const FieldSet::Entry& entry) -> const index::VectorStore* {
    const FieldSet::Entry* before = old.fields.find(entry);
    return before != nullptr && entry.vectors() != nullptr ? &before->vectors()->store() : nullptr;
  };
  const auto is_worth_mapping = [&](const FieldSet::Entry& entry) {
    const index::VectorStore* before = old_store(entry);
    return before != nullptr && entry.vectors()->store().can_be_mapped() &&
           entry.vectors()->store().file_bytes() >= before->file_bytes() + store::kLargeCommitBytes;
  };
  if (!file_->is_mapped() || std::ranges::none_of(state_->fields, is_worth_mapping)) {
    return;
  }
  try {
    Cancellation never;
    file_->reread(never, [&](const store::Changes& changes) {
      auto next = std::make_shared<State>(state_->next());
      for (const FieldSet::Entry& entry : next->fields) {
        if (is_worth_mapping(entry)) {
          index::VectorStore& mapped = entry.vectors()->store();
          const index::VectorStore written = mapped;
          mapped = changes.is_whole() ? written.emptied() : *old_store(entry);
          mapped.load(store::FieldChanges(changes, entry.number), /*links=*/false, {}, never);
          mapped.take_graphs(written, never);
        }
      }
      publish(std::move(next));
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the rows stay in memory.
  }
}

}  // namespace nearfield::collection
