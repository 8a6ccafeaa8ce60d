#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/process.h"
#include "compute/budget.h"
#include "compute/buffer.h"
#include "compute/event.h"

namespace nearfield::compute {

/// What a back end supplies to the Allocator. Thread-safe.
class MemorySource {
 public:
  MemorySource() = default;
  MemorySource(const MemorySource&) = delete;
  MemorySource& operator=(const MemorySource&) = delete;
  virtual ~MemorySource() = default;

  /// Returns `size` bytes, aligned to at least 64, or throws kOutOfMemory.
  [[nodiscard]] virtual Allocation acquire(std::size_t size, MemoryKind memory_kind) = 0;

  /// Frees memory, once the work that was enqueued on the device so far is done.
  virtual void release(const Allocation& allocation) noexcept = 0;

  /// The device memory that is still free.
  [[nodiscard]] virtual std::size_t free_bytes() { return kNoLimit; }

  /// Whether work can continue after the call that enqueued it has returned.
  [[nodiscard]] virtual bool is_asynchronous() const noexcept = 0;

  /// Returns an event that follows all work enqueued on the device so far, on any stream and by any
  /// library.
  [[nodiscard]] virtual EventPtr fence() = 0;
};

/// What device memory is for.
enum class Purpose : std::uint8_t { kRows, kGraphs, kFilters, kResults, kScratch };

struct AllocatorStats {
  std::size_t in_use = 0;        ///< Bytes that buffers hold.
  std::size_t peak = 0;          ///< The highest `in_use` since reset_peak.
  std::size_t requests = 0;      ///< Calls of allocate.
  std::size_t acquisitions = 0;  ///< Requests that the pool could not serve.
};

/// The caching allocator through which all of a device's memory goes. Thread-safe; it must outlive
/// its buffers.
///
/// A buffer may be dropped while the device still uses it, even on a stream that nearfield has
/// never seen: small ones are pooled and reused only after a fence, and large ones go back to the
/// back end.
class Allocator {
 public:
  explicit Allocator(MemorySource& source) : source_(source) {}

  /// Allocates uninitialised scratch memory. Throws kOutOfMemory.
  [[nodiscard]] Buffer allocate(std::size_t size, MemoryKind memory_kind = MemoryKind::kDevice) {
    return lease(size, memory_kind, Purpose::kScratch);
  }

  /// Allocates uninitialised device memory, counted under `purpose`. Results are pooled up to a far
  /// greater size than other buffers, since a loop drops and reallocates them, and freeing them
  /// would wait for the device.
  [[nodiscard]] Buffer allocate(std::size_t size, Purpose purpose) {
    return lease(size, MemoryKind::kDevice, purpose);
  }

  /// The bytes that an allocation of `size` really takes.
  [[nodiscard]] static std::size_t rounded(std::size_t size) noexcept;

  /// Frees the pooled buffers.
  void trim() noexcept;

  /// Counts and limits device memory, including the pool's. Staging memory is not counted.
  [[nodiscard]] Budget& budget() noexcept { return budget_; }

  /// The most device memory that buffers could hold, and the part of it that is not in use.
  [[nodiscard]] std::size_t capacity() noexcept;
  [[nodiscard]] std::size_t available() noexcept;

  /// Tries to free memory for a request of `bytes`. Returns false if it can free no more.
  using Relief = std::function<bool(std::size_t bytes, unsigned earlier_steps)>;

  /// After a failed allocation and a trim, `relief` is called until the allocation succeeds or it
  /// returns false. Set it before the allocator is shared between threads.
  void set_relief(Relief relief) { relief_ = std::move(relief); }

  [[nodiscard]] AllocatorStats stats(MemoryKind memory_kind) const noexcept;
  [[nodiscard]] std::size_t in_use(Purpose purpose) const noexcept {
    return by_purpose_[static_cast<std::size_t>(purpose)];
  }
  void reset_peak() noexcept;
  void reset_counts() noexcept;

 private:
  struct Counters {
    std::atomic<std::size_t> in_use;
    std::atomic<std::size_t> peak;
    std::atomic<std::size_t> requests;
    std::atomic<std::size_t> acquisitions;
  };
  struct Fenced {
    EventPtr fence;
    std::vector<Allocation> allocations;
  };

  [[nodiscard]] Buffer lease(std::size_t size, MemoryKind memory_kind, Purpose purpose);
  [[nodiscard]] bool has_pool() const noexcept;
  [[nodiscard]] Allocation reuse(std::size_t size, MemoryKind memory_kind);
  [[nodiscard]] Allocation acquire(std::size_t size, MemoryKind memory_kind);
  [[nodiscard]] Allocation acquire_within_budget(std::size_t size, MemoryKind memory_kind);
  void recycle(const Allocation& allocation, Purpose purpose) noexcept;
  void release(const Allocation& allocation) noexcept;
  [[nodiscard]] Counters& counters(MemoryKind memory_kind) noexcept {
    return counters_[static_cast<std::size_t>(memory_kind)];
  }

  MemorySource& source_;
  unsigned generation_ = fork_generation();
  std::array<Counters, 2> counters_{};
  std::array<std::atomic<std::size_t>, 5> by_purpose_{};
  Budget budget_;
  Relief relief_;

  // A dropped allocation moves from `dropped_` to `fenced_` to `reusable_`.
  std::mutex mutex_;
  std::vector<Allocation> dropped_;
  std::deque<Fenced> fenced_;
  std::map<std::pair<MemoryKind, std::size_t>, std::vector<Allocation>> reusable_;
  std::size_t pooled_bytes_ = 0;
  std::size_t extra_room_ = 0;
};

}  // namespace nearfield::compute
