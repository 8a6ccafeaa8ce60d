#include "collection/engine/write_queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace nearfield::collection {
namespace {

/// The woken thread destroys the write at once, so the promise must have left it by then.
void wake(PendingWrite& write, bool must_lead) {
  std::promise(std::move(write.must_lead)).set_value(must_lead);
}

}  // namespace

bool WriteQueue::join(PendingWrite& write) {
  constexpr Timeout::value_type kCheckInterval = std::chrono::milliseconds(25);
  std::future<bool> must_lead = write.must_lead.get_future();
  for (bool is_first = true;; is_first = false) {
    std::unique_lock lock(mutex_);
    if (!std::exchange(has_leader_, true)) {
      return true;
    }
    waiting_.insert(is_first ? waiting_.end() : waiting_.begin(), &write);
    const auto wait =
        std::min(write.cancellation.remaining().value_or(kCheckInterval), kCheckInterval);
    lock.unlock();
    if (must_lead.wait_for(wait) == std::future_status::ready) {
      break;
    }
    // It leaves the queue for the check, so that no leader does a write that is being cancelled.
    lock.lock();
    const bool was_waiting = std::erase(waiting_, &write) > 0;
    lock.unlock();
    if (!was_waiting) {
      break;
    }
    write.cancellation.check();
  }
  return must_lead.get();
}

PendingWrite* WriteQueue::take() noexcept {
  const std::scoped_lock lock(mutex_);
  if (waiting_.empty()) {
    return nullptr;
  }
  PendingWrite* write = waiting_.front();
  waiting_.pop_front();
  return write;
}

void WriteQueue::resign(std::span<PendingWrite* const> taken) noexcept {
  std::unique_lock lock(mutex_);
  has_leader_ = !waiting_.empty();
  if (has_leader_) {
    PendingWrite& next = *waiting_.front();
    waiting_.pop_front();
    lock.unlock();
    wake(next, /*must_lead=*/true);
  } else {
    lock.unlock();
  }
  for (PendingWrite* write : taken) {
    wake(*write, /*must_lead=*/false);
  }
}

}  // namespace nearfield::collection
