#pragma once

#include <cstdint>
#include <mutex>
#include <utility>

#include "collection/engine/engine.h"
#include "store/locks.h"

namespace nearfield::collection {

/// One thread's turn to change the state. A write also takes the file's commit lock for it.
class Engine::Turn {
 public:
  enum class Kind : std::uint8_t {
    kPlain,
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
    if (has_mutex_) {
      engine_.sync_group();
      engine_.is_current_ = false;
      if (engine_.file_) {
        engine_.file_->unlock();
      }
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
    for (store::Backoff backoff;;) {
      is_queued_ = true;
      if (engine_.follow_file(progress, cancellation, try_lock)) {
        break;
      }
      cancellation.check();
      // Reads that catch up need the mutex, and must not wait for another process's write, nor
      // for a reload.
      unlock_mutex();
      backoff.sleep();
      engine_.maintenance_.finish_reload(progress, cancellation);
      lock_mutex(cancellation);
    }
    is_queued_ = false;
    engine_.is_current_ = true;
  }

 private:
  void lock_mutex(Cancellation& cancellation) {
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
  }

  Engine& engine_;
  Kind kind_ = Kind::kPlain;
  bool has_mutex_ = false;
  bool is_queued_ = false;
  bool closes_ = false;  ///< Whether a callback has called `close` during this turn.
};

}  // namespace nearfield::collection
