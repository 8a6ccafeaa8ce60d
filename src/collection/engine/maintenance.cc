#include "collection/engine/maintenance.h"

#include <algorithm>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include "base/log.h"
#include "base/parallel.h"
#include "base/scope_exit.h"
#include "collection/engine/engine.h"
#include "collection/engine/failures.h"
#include "collection/fields/graphs.h"
#include "collection/state/compaction.h"
#include "collection/state/state_file.h"
#include "store/locks.h"

namespace nearfield::collection {
namespace {

using Clock = Throttle::Clock;
using namespace std::chrono_literals;

/// The pressure of work that is due, but that writes need not wait for.
constexpr double kLeastPressure = 0.01;

/// Ends a compaction whose result would be of no use.
struct Overtaken {};

/// Holds a chore's lock on the file, if no other writer does. Without a file it needs none.
class ChoreLock {
 public:
  ChoreLock(const store::Database* database, std::uint64_t byte)
      : file_(database != nullptr ? database->file() : nullptr),
        byte_(byte),
        is_held_(!file_ || file_->try_lock(byte, platform::LockMode::kExclusive)) {}
  ChoreLock(const ChoreLock&) = delete;
  ChoreLock& operator=(const ChoreLock&) = delete;
  ~ChoreLock() {
    if (file_ && is_held_) {
      file_->unlock(byte_);
    }
  }

  explicit operator bool() const noexcept { return is_held_; }

 private:
  /// Holding it also keeps the slow closing of a replaced file out of any turn.
  std::shared_ptr<const platform::File> file_;
  std::uint64_t byte_;
  bool is_held_;
};

void pause_for_other_process(Cancellation& cancellation) {
  std::this_thread::sleep_for(10ms);
  cancellation.check();
}

}  // namespace

Maintenance::Chore::Chore(Maintenance& owner, const char* own_name, Step own_step)
    : name(own_name),
      step(own_step),
      thread([this, &owner](const Interrupt& stop) { owner.work_in_background(*this, stop); }) {}

Maintenance::Maintenance(Engine& engine)
    : engine_(engine),
      reloading_(*this, "a reload", &Maintenance::reload),
      linking_(*this, "linking", &Maintenance::link),
      compaction_(*this, "a compaction", &Maintenance::compact_if_due) {}

bool Maintenance::is_guest() const {
  return engine_.is_read_only() || (engine_.file() != nullptr && engine_.file()->is_legacy());
}

const store::Database* Maintenance::own_file() const {
  return is_guest() ? nullptr : engine_.file();
}

bool Maintenance::awaits_reload() const {
  return engine_.file() != nullptr && engine_.file()->awaits_reload();
}

double Maintenance::linking_due(const State& state, const Backlog& backlog) const {
  // A reader expects the edges from a writer, and so is more patient.
  const bool is_due = engine_.is_read_only()
                          ? backlog.linking_pressure > 0.5
                          : backlog.unlinked > 1 ||
                                (own_file() != nullptr &&
                                 state.fields.any_store(&index::VectorStore::has_unsaved_edges));
  return is_due && !awaits_reload() ? std::max(backlog.linking_pressure, kLeastPressure) : 0;
}

double Maintenance::compaction_due(const Backlog& backlog) const {
  const double most =
      std::max(backlog.updates, is_guest() ? 0 : std::max(backlog.deleted, backlog.garbage));
  const bool is_due = most > 1 || (backlog.may_need_training && !is_guest());
  return is_due && !awaits_reload() ? std::max(most, kLeastPressure) : 0;
}

void Maintenance::notice() noexcept {
  const std::shared_ptr<const State> state = engine_.published_if_open();
  if (!state) {
    return;
  }
  const Backlog backlog(*state, engine_.file());
  const Clock::time_point now = Clock::now();
  for (const auto& [chore, pressure, tolerated] :
       {std::tuple(&reloading_, awaits_reload() ? kLeastPressure : 0, 1.0),
        std::tuple(&linking_, linking_due(*state, backlog), backlog.tolerated_unlinked),
        std::tuple(&compaction_, compaction_due(backlog),
                   Backlog::tolerated_tombstones(state->records))}) {
    std::unique_lock lock(fork_safe_mutex(this));
    const bool is_due = pressure > 0 && now >= chore->put_off_until;
    chore->throttle.note(is_due ? pressure : 0, 1 / tolerated, now);
    lock.unlock();
    if (is_due) {
      chore->thread.wake();
    }
  }
}

Throttle::Seconds Maintenance::delay_for(std::size_t records) const {
  const Clock::time_point now = Clock::now();
  const std::scoped_lock lock(fork_safe_mutex(this));
  return std::max(linking_.throttle.delay_for(records, now),
                  compaction_.throttle.delay_for(records, now));
}

void Maintenance::throttle(std::size_t records, Cancellation& cancellation) const {
  const Clock::time_point start = Clock::now();
  // The delay ends early when the work has caught up.
  for (Throttle::Seconds delay =
           std::min(delay_for(records), cancellation.remaining().value_or(1h) / 2);
       Clock::now() - start < delay; delay = std::min(delay, delay_for(records))) {
    std::this_thread::sleep_for(std::min<Throttle::Seconds>(delay, 1ms));
    cancellation.check();
  }
}

void Maintenance::work_in_background(Chore& chore, const Interrupt& stop) {
  // It leaves half of the cores to searches, unless a call is waiting for it.
  const Interrupt interrupt = [&] {
    stop();
    set_modest(waiting_calls_ == 0 && delay_for(1) == 0s);
  };
  interrupt();
  Cancellation cancellation(std::nullopt, interrupt);
  const Clock::time_point start = Clock::now();
  std::unique_lock lock(fork_safe_mutex(this));
  if (start < chore.put_off_until) {
    return;
  }
  lock.unlock();
  try {
    if (take_step(chore, chore.step, {}, cancellation) == Outcome::kOtherProcess) {
      pause_for_other_process(cancellation);
    }
  } catch (const std::exception& error) {
    put_off(chore, error.what(), Clock::now() - start);
  }
  notice();
}

Maintenance::Outcome Maintenance::take_step(Chore& chore, Step step, const Progress& progress,
                                            Cancellation& cancellation) {
  chore.mutex.lock(cancellation);
  const std::scoped_lock lock(std::adopt_lock, chore.mutex);
  return (this->*step)(progress, cancellation);
}

void Maintenance::put_off(Chore& chore, const char* cause, Clock::duration wasted) {
  {
    const std::scoped_lock lock(fork_safe_mutex(this));
    const Clock::time_point now = Clock::now();
    const bool is_again = now < chore.put_off_until + chore.last_put_off + 2 * wasted;
    chore.last_put_off = std::clamp<Clock::duration>(
        std::max(is_again ? 2 * chore.last_put_off : 0s, 4 * wasted), 1s, 10min);
    chore.put_off_until = now + chore.last_put_off;
  }
  write_log(LogLevel::kWarning, concat(chore.name, " was put off: ", cause));
}

void Maintenance::settle(const Progress& progress, Cancellation& cancellation) {
  ++waiting_calls_;
  const ScopeExit done([this] { --waiting_calls_; });
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    for (Chore* chore : {&reloading_, &compaction_, &linking_}) {
      const Outcome outcome = take_step(*chore, chore->step, progress, cancellation);
      is_settled = is_settled && outcome == Outcome::kNothingDue;
      if (outcome == Outcome::kOtherProcess) {
        pause_for_other_process(cancellation);
      }
    }
    // While this waited for one chore's thread, that may have made the other chore due.
    const std::shared_ptr<const State> state = engine_.published();
    const Backlog backlog(*state, engine_.file());
    is_settled = is_settled && !awaits_reload() && compaction_due(backlog) == 0 &&
                 linking_due(*state, backlog) == 0;
  }
  notice();
}

void Maintenance::compact(const Progress& progress, Cancellation& caller) {
  engine_.forget_calls();
  const Interrupt interrupt = [&] {
    caller.check();
    set_modest(engine_.has_seen_calls() && delay_for(1) == 0s);
  };
  const ScopeExit done([] { set_modest(false); });
  Cancellation cancellation(caller.remaining(), interrupt);
  while (take_step(compaction_, &Maintenance::compact_fully, progress, cancellation) !=
         Outcome::kWorked) {
    pause_for_other_process(cancellation);
  }
  notice();
}

void Maintenance::finish_reload(const Progress& progress, Cancellation& cancellation) {
  if (awaits_reload()) {
    notice();  // The background goes on with it if this call gives up.
    ++waiting_calls_;
    const ScopeExit done([this] { --waiting_calls_; });
    index::retry_if_lost([&] { take_step(reloading_, reloading_.step, progress, cancellation); });
  }
}

void Maintenance::compact_if_overdue(const CallOptions& options) {
  const Backlog backlog(*engine_.published(), engine_.file());
  if (is_guest() || std::max(backlog.deleted, backlog.garbage) < 2) {
    return;
  }
  Cancellation half(options.timeout ? Timeout(*options.timeout / 2) : std::nullopt,
                    options.interrupt);
  if (const std::optional<std::string> cause =
          shortage_in([&] { take_step(compaction_, compaction_.step, options.progress, half); })) {
    write_log(LogLevel::kWarning, concat(compaction_.name, " was put off: ", *cause));
  }
}

void Maintenance::close() noexcept {
  reloading_.thread.stop();
  compaction_.thread.stop();
  linking_.thread.stop();
  if (is_closing_.exchange(true)) {
    return;
  }
  try {
    Cancellation never;
    if (own_file() != nullptr && Backlog(*engine_.published(), nullptr).linking_pressure < 3 &&
        linking_.mutex.lock_unless(never, [] { return true; })) {
      const std::scoped_lock lock(std::adopt_lock, linking_.mutex);
      link({}, never);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next writer does it.
  }
}

Maintenance::Outcome Maintenance::reload(const Progress& progress, Cancellation& cancellation) {
  if (!awaits_reload()) {
    return Outcome::kNothingDue;
  }
  engine_.reload(progress, cancellation);
  return Outcome::kWorked;
}

Maintenance::Outcome Maintenance::link(const Progress& progress, Cancellation& cancellation) {
  const auto is_due = [&](const State& state) {
    return linking_due(state, Backlog(state, nullptr)) > 0;
  };
  if (!is_due(*engine_.published())) {
    return Outcome::kNothingDue;
  }
  if (const auto file = engine_.is_read_only() ? engine_.file()->file() : nullptr;
      file && file->is_locked(store::kLinkingLock)) {
    return Outcome::kOtherProcess;
  }
  const ChoreLock lock(own_file(), store::kLinkingLock);
  // Closing neither loads what others have committed, nor waits for them.
  if (is_closing_ && own_file() != nullptr && (!lock || own_file()->is_behind())) {
    return Outcome::kOtherProcess;
  }
  const std::shared_ptr<const State> source = engine_.state_for_maintenance(cancellation);
  if (!lock) {
    return Outcome::kOtherProcess;
  }
  const LinkedGraphs linked(source->fields, /*saves=*/own_file() != nullptr,
                            {progress, cancellation});
  const auto put_in_place = [&](const State& now, store::Database* file) -> std::optional<State> {
    if (!now.continues(*source) || !linked.suit(now.fields)) {
      return std::nullopt;
    }
    State next = now.next();
    if (file == nullptr) {
      linked.hand_to(next.fields, cancellation);
    } else if (linked.can_save(next.fields)) {
      file->append(cancellation,
                   [&](store::FrameWriter& frames) { linked.save(frames, next.fields); });
      file->sync();
    }
    return next;
  };
  // Searches get the graph first, and also if the file cannot take it.
  Cancellation briefly(100ms, {});
  engine_.maintain(is_closing_ ? briefly : cancellation, /*locks_file=*/false, put_in_place);
  if (linked.have_unsaved_edges()) {
    engine_.maintain(is_closing_ ? briefly : cancellation, /*locks_file=*/true, put_in_place);
  }
  return Outcome::kWorked;
}

Maintenance::Outcome Maintenance::compact_if_due(const Progress& progress,
                                                 Cancellation& cancellation) {
  if (compaction_due(Backlog(*engine_.published(), engine_.file())) == 0) {
    return Outcome::kNothingDue;
  }
  const ChoreLock lock(own_file(), store::kCompactionLock);
  const std::shared_ptr<const State> source = engine_.state_for_maintenance(cancellation);
  const Backlog backlog(*source, engine_.file());
  const bool may_rewrite = lock && !is_guest();
  if (may_rewrite && source->fields.any_store([&](const index::VectorStore& store) {
        return store.needs_training(cancellation);
      })) {
    try_compaction(source, /*drops_deleted=*/true, /*rewrites_file=*/true, progress, cancellation);
  } else if (may_rewrite && std::max(backlog.deleted, backlog.garbage) > 1) {
    // A small share of tombstones is not worth a second copy of the vectors. A larger one must go,
    // however few they are: they count as garbage, so the compaction would be due again at once.
    const bool drops_deleted = 16 * source->records.tombstones().size() > source->records.size();
    try_compaction(source, drops_deleted, /*rewrites_file=*/true, progress, cancellation);
  } else if (backlog.updates > 1) {
    try_compaction(source, /*drops_deleted=*/false, /*rewrites_file=*/false, progress,
                   cancellation);
  } else if (!may_rewrite) {
    return Outcome::kOtherProcess;
  }
  return Outcome::kWorked;
}

Maintenance::Outcome Maintenance::compact_fully(const Progress& progress,
                                                Cancellation& cancellation) {
  const ChoreLock lock(engine_.file(), store::kCompactionLock);
  return lock && try_compaction(engine_.state_for_maintenance(cancellation), /*drops_deleted=*/true,
                                /*rewrites_file=*/true, progress, cancellation)
             ? Outcome::kWorked
             : Outcome::kOtherProcess;
}

bool Maintenance::try_compaction(const std::shared_ptr<const State>& source, bool drops_deleted,
                                 bool rewrites_file, const Progress& progress,
                                 Cancellation& caller) {
  // After a `clear`, for one, the draft should not keep the records for long.
  const Interrupt interrupt = [&] {
    caller.check();
    if (!engine_.published()->continues(*source)) {
      throw Overtaken();
    }
  };
  try {
    Cancellation cancellation(caller.remaining(), interrupt);
    run_compaction(source, drops_deleted, rewrites_file, progress, cancellation);
    return true;
  } catch (const Overtaken&) {
    return false;
  }
}

void Maintenance::run_compaction(const std::shared_ptr<const State>& source, bool drops_deleted,
                                 bool rewrites_file, const Progress& progress,
                                 Cancellation& cancellation) {
  const store::Database* file = rewrites_file ? engine_.file() : nullptr;
  const bool maps = file != nullptr && file->is_mapped() &&
                    source->fields.any_store(&index::VectorStore::can_be_mapped);
  const std::uint64_t bytes = least_file_bytes(*source);
  explain_file_errors(bytes, /*replaces=*/true, [&] {
    const std::unique_ptr<store::Draft> draft =
        file != nullptr ? file->draft(cancellation, store::Draft::Author::kBackground) : nullptr;
    Compaction compaction(source, {drops_deleted, draft.get(), maps, /*trains=*/true}, progress,
                          cancellation);
    // A reader that kept the deleted rows could drop its originals before the file does, and would
    // then take the file's codes for those of its own codebook.
    if (draft && !source->fields.any_store([](const index::VectorStore& store) {
          return store.would_drop_originals(kMaxRows);
        })) {
      draft->list_dropped_rows(compaction.dropped_rows(), cancellation);
    }
    // Each round has less to replay, which leaves little for the turn in which writes have to wait.
    constexpr int kMostRounds = 12;
    constexpr std::size_t kLittleLag = 64;
    std::size_t last_lag = SIZE_MAX;
    for (int round = 0; round < kMostRounds; ++round) {
      std::shared_ptr<const State> now = engine_.state_for_maintenance(cancellation);
      const std::size_t lag = compaction.can_replay(*now) ? compaction.lag_behind(*now) : 0;
      if (lag <= kLittleLag) {
        break;
      }
      // Linking the new rows is worth it only while it gains on the writes.
      const bool links = lag < last_lag / 2;
      last_lag = links ? lag : 0;
      compaction.replay(std::move(now), links, cancellation);
    }
    engine_.maintain(
        cancellation, draft != nullptr, [&](const State& now, store::Database* locked) {
          if (!compaction.can_replay(now) || (draft && !locked->can_be_replaced_by(*draft))) {
            throw Overtaken();
          }
          compaction.replay(engine_.published(), /*links=*/false, cancellation);
          if (draft) {
            locked->replace(*draft, cancellation);
          }
          return std::move(compaction).finish();
        });
  });
}

}  // namespace nearfield::collection
