#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <span>

#include "collection/state/edits.h"

namespace nearfield::collection {

using Change = std::function<void(Edit&)>;

/// One call's write, and how it went.
struct PendingWrite {
  const Change& change;
  const CallOptions& options;
  Cancellation& cancellation;

  std::exception_ptr error{};
  std::shared_future<void> synced{};  ///< The outcome of its group's sync, if it has a group.
  std::promise<bool> must_lead{};     ///< For WriteQueue.
};

/// The small writes that wait for a turn. One of their threads, the *leader*, takes a turn and does
/// the others' writes too. That is quicker than passing the turn on, since waking a thread takes
/// longer than such a write. Thread-safe.
class WriteQueue {
 public:
  /// Returns true once the caller is the leader, or false once a leader has done its write. The
  /// wait can be cancelled until a leader has taken the write.
  [[nodiscard]] bool join(PendingWrite& write);

  /// For the leader: the write that has waited longest, or null.
  [[nodiscard]] PendingWrite* take() noexcept;
  /// For the leader: appoints the next one, and lets the threads of the `taken` writes return.
  void resign(std::span<PendingWrite* const> taken) noexcept;

 private:
  std::mutex mutex_;  ///< A forked child never locks it, as it cannot use its parent's writer.
  bool has_leader_ = false;
  std::deque<PendingWrite*> waiting_;
};

}  // namespace nearfield::collection
