#include "collection/engine.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <new>
#include <utility>

#include "base/errors.h"
#include "collection/archive.h"
#include "collection/settings.h"
#include "index/access.h"
#include "index/compression.h"
#include "index/corpus_state.h"
#include "index/persistence.h"
#include "index/stored.h"
#include "runtime/statistics.h"
#include "store/files.h"

namespace nearfield::collection {
namespace {

/// Fewer deleted rows than this are never worth a compaction.
constexpr std::size_t kFewDeletions = 100;

Contents empty_contents(const store::Settings& settings, const runtime::Siting& siting) {
  return {.corpus = index::empty_corpus(settings, siting), .has_dim = settings.dim > 0};
}

/// Gives the old rows their spare room back, unless the write that took it gets through.
class Withdrawal {
 public:
  explicit Withdrawal(const Corpus& old) : old_(old) {}
  Withdrawal(const Withdrawal&) = delete;
  Withdrawal& operator=(const Withdrawal&) = delete;
  ~Withdrawal() {
    if (std::uncaught_exceptions() > exceptions_) {
      index::withdraw_appended(old_);
    }
  }

 private:
  const Corpus& old_;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace

/// Waits for the writes before it, unless it is cancelled. A write runs the caller's callbacks, and
/// with them Python's signal handlers, which may come back to the collection.
class Engine::Turn {
 public:
  Turn(Engine& engine, Cancellation& cancellation) : engine_(engine) {
    static_cast<void>(engine.state());
    if (engine.turn_holder_ == std::this_thread::get_id()) {
      fail(ErrorCode::kBusy, "the collection cannot be changed from within a change to it");
    }
    constexpr std::chrono::milliseconds kWait{20};
    while (!engine.turn_.try_lock_until(std::chrono::system_clock::now() + kWait)) {
      if (engine.turn_generation_ != fork_generation()) {
        fail(ErrorCode::kBusy,
             "this process was forked in the middle of a write to the collection");
      }
      cancellation.check();
    }
    engine.turn_generation_ = fork_generation();
    engine.turn_holder_ = std::this_thread::get_id();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (engine_.is_closing_) {
      engine_.shut();
    }
    engine_.turn_holder_ = std::thread::id();
    engine_.turn_.unlock();
  }

 private:
  Engine& engine_;
};

Engine::Engine(const std::optional<std::filesystem::path>& path, const CollectionOptions& options)
    : path_(path ? std::optional(store::resolve_path(*path, "open")) : std::nullopt),
      is_read_only_(options.read_only),
      siting_(runtime::choose_devices(options.device)) {
  const store::Settings settings = settings_for(options);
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
    publish(std::make_shared<State>(empty_contents(settings, siting_), nullptr));
  } else if (is_read_only_) {
    index::again_if_lost([&] { store::read_database(*path_, cancellation, open); });
  } else {
    static_cast<void>(index::siting_for(siting_, settings.storage));  // Before a file is made.
    index::again_if_lost([&] { writer_.emplace(*path_, settings, cancellation, open); });
    if (settings.dim > 0 && !state_->contents().has_dim) {
      write({}, [&](Edit& edit) {
        edit.next = {.corpus = index::empty_like(edit.old.corpus(), settings.dim)};
      });
    }
    checkpoint(state_->contents(), saved_graph_rows_ / 10);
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
  if (path_ && detail::Access::state(state()->corpus()).is_lost()) {
    recover(options);
  }
  return state();
}

void Engine::write(const CallOptions& options, const std::function<void(Edit&)>& change) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const Turn turn(*this, cancellation);
  if (is_read_only_) {
    refuse("the collection is read-only");
  }
  persevere(options.progress, cancellation, [&] {
    const std::shared_ptr<const State> old = state();
    const Withdrawal withdrawal(old->corpus());
    runtime::Operation::runs_on(*siting_.devices.front());
    Edit edit{*old, old->contents(), options.progress, options.interrupt, cancellation};
    change(edit);
    if (!try_compacting(edit)) {
      commit(edit, std::move(edit.next), cancellation);
    }
  });
}

void Engine::persevere(const Progress& progress, Cancellation& cancellation,
                       const std::function<void()>& work) {
  try {
    work();
  } catch (const index::RowsLost&) {
    leave_gpu(progress, cancellation);
    work();
  }
}

void Engine::recover(const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const Turn turn(*this, cancellation);
  leave_gpu(options.progress, cancellation);
}

void Engine::leave_gpu(const Progress& progress, Cancellation& cancellation) {
  try {
    const Corpus corpus = state()->corpus();
    detail::Access::state(corpus).retreat(cancellation);
    if (const detail::CorpusState* originals = detail::Access::state(corpus).originals()) {
      originals->retreat(cancellation);
    }
  } catch (const index::RowsLost&) {
    if (!path_) {
      throw;
    }
    index::again_if_lost([&] {
      store::read_database(*path_, cancellation, [&](const store::Tables& tables) {
        load(tables, nullptr, progress, cancellation);
      });
    });
  }
}

// It is part of the write, so that an interrupt undoes both. But a write must not fail for lack of
// the room or the time to compact: deleting may be the only way to get room.
bool Engine::try_compacting(const Edit& edit) {
  const Ledger& ledger = edit.next.ledger;
  const std::size_t deletions = ledger.deletions().size();
  if (deletions == edit.old.ledger().deletions().size() ||
      deletions <= std::max({ledger.live_rows() / 4, kFewDeletions, postponed_until_})) {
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
  postponed_until_ = deletions + deletions / 4;
  return false;
}

void Engine::commit(const Edit& edit, Contents next, Cancellation& cancellation) {
  const Contents& old = edit.old.contents();
  const bool is_fresh =
      next.columns != old.columns || !index::share_codebook(next.corpus, old.corpus);
  const bool has_new_index = next.corpus.hnsw() != old.corpus.hnsw();
  if (!is_fresh && !has_new_index && next.ledger.rows() == old.ledger.rows() &&
      next.ledger.live_rows() == old.ledger.live_rows()) {
    return;
  }
  const auto state = std::make_shared<State>(std::move(next), &edit.old);
  const Contents& contents = state->contents();
  if (writer_) {
    writer_->write(cancellation, [&](store::Tables& tables) {
      if (is_fresh) {
        tables.restart(contents.settings());
      }
      const auto save = is_fresh || has_new_index ? save_all : save_changes;
      save(tables, contents, edit.progress, cancellation);
    });
  }
  if (is_fresh || has_new_index) {
    saved_graph_rows_ = index::linked_rows(contents.corpus);
    postponed_until_ = 0;
  }
  publish(state);
  checkpoint(contents, saved_graph_rows_ / 10);
}

void Engine::publish(std::shared_ptr<State> state) noexcept {
  if (state) {
    state->publish();
  }
  std::shared_ptr<const State> other = std::move(state);
  const std::scoped_lock lock(fork_safe_mutex(this));
  state_.swap(other);  // The old one goes after the lock.
}

// One batch of new rows changes lists all over the graph, so it is only ever saved whole.
void Engine::checkpoint(const Contents& contents, std::uint32_t tolerated_lag) noexcept {
  const std::uint32_t rows = index::linked_rows(contents.corpus);
  if (!writer_ || rows <= std::size_t{saved_graph_rows_} + tolerated_lag) {
    return;
  }
  try {
    Cancellation never;
    writer_->write(
        never, [&](store::Tables& tables) { index::save_graph(tables, contents.corpus, never); });
    saved_graph_rows_ = rows;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next opening catches up.
  }
}

void Engine::load(const store::Tables& tables, const State* old, const Progress& progress,
                  Cancellation& cancellation) {
  const store::Header& header = tables.header();
  const bool is_open = state_ != nullptr;
  const bool continues = old != nullptr && tables.continue_from(loaded_);
  Contents contents = continues ? old->contents() : empty_contents(header.settings, siting_);
  saved_graph_rows_ = load_changes(tables, contents, progress, cancellation);
  publish(std::make_shared<State>(std::move(contents), old));
  has_news_ = has_news_ || (is_open && header != loaded_);
  loaded_ = header;
}

bool Engine::refresh(const CallOptions& options) {
  if (!is_read_only_ || !path_) {
    static_cast<void>(state());
    return false;
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  const Turn turn(*this, cancellation);
  persevere(options.progress, cancellation, [&] {
    const std::shared_ptr<const State> old = state();
    const Withdrawal withdrawal(old->corpus());
    store::read_database(*path_, cancellation, [&](const store::Tables& tables) {
      if (tables.header() != loaded_) {
        load(tables, old.get(), options.progress, cancellation);
      }
    });
  });
  return std::exchange(has_news_, false);
}

void Engine::close() noexcept {
  if (is_inherited() && (path_ || turn_generation_ != fork_generation())) {
    return;
  }
  if (turn_holder_ == std::this_thread::get_id()) {
    is_closing_ = true;
    return;
  }
  const std::scoped_lock turn(turn_);
  shut();
}

void Engine::shut() noexcept {
  if (state_) {
    checkpoint(state_->contents(), 0);
  }
  writer_.reset();
  publish(nullptr);
}

}  // namespace nearfield::collection
