#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace nearfield {

/// Counts forks: higher in a forked child than it was in the parent.
[[nodiscard]] unsigned fork_generation() noexcept;

/// Returns a mutex for `object` that a forked child never inherits locked. The mutexes are striped,
/// so objects share them: hold one only briefly, and never two at once.
[[nodiscard]] std::mutex& fork_safe_mutex(const void* object) noexcept;

/// The process's singleton T, made on first use. A forked child gets a new one, as the parent's may
/// have threads that are gone and locks that are held. It is never destroyed, so it may be used
/// while the process exits. Racing first calls may each construct a T; one is kept.
template <class T>
[[nodiscard]] T& per_process() {
  struct Instance {
    unsigned generation = fork_generation();
    T value;
    Instance* inherited = nullptr;
  };
  static constinit std::atomic<Instance*> current{nullptr};

  Instance* instance = current.load(std::memory_order_acquire);
  if (instance == nullptr || instance->generation != fork_generation()) {
    auto fresh = std::make_unique<Instance>();
    fresh->inherited = instance;
    if (current.compare_exchange_strong(instance, fresh.get(), std::memory_order_acq_rel)) {
      instance = fresh.release();
    }
  }
  return instance->value;
}

}  // namespace nearfield
