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
  [[nodiscard]] virtual Allocation acquire(std::size_t size, Placement placement) = 0;

  /// Gives memory back, after the work that was enqueued on the device so far.
  virtual void release(const Allocation& allocation) noexcept = 0;

  /// What could still be acquired of the device's own memory.
  [[nodiscard]] virtual std::size_t free_bytes() { return kNoLimit; }

  /// Whether work goes on after the call that enqueued it.
  [[nodiscard]] virtual bool is_asynchronous() const noexcept = 0;

  /// An event after all work enqueued on the device so far, on any stream and by anyone.
  [[nodiscard]] virtual EventPtr fence() = 0;
};

/// What device memory is for.
enum class Purpose : std::uint8_t { kRows, kGraphs, kFilters, kResults, kScratch };

struct AllocatorStats {
  std::size_t in_use = 0;        ///< Bytes that buffers hold.
  std::size_t peak = 0;          ///< The most that they have held since reset_peak.
  std::size_t requests = 0;      ///< Calls of allocate.
  std::size_t acquisitions = 0;  ///< Those that went to the back end.
};

/// The one source of a device's memory. Thread-safe; it must outlive its buffers.
///
/// A buffer may be dropped while the device still uses it, even on a stream that nearfield has
/// never seen: small ones are reused only after a fence, and large ones go back to the back end.
class Allocator {
 public:
  explicit Allocator(MemorySource& source) : source_(source) {}

  /// Uninitialised scratch. Throws kOutOfMemory.
  [[nodiscard]] Buffer allocate(std::size_t size, Placement placement = Placement::kDevice) {
    return lease(size, placement, Purpose::kScratch);
  }

  /// The same for other device memory. A loop drops its results and asks for them again, so those
  /// are kept for reuse up to a far greater size: giving them back would wait for the device.
  [[nodiscard]] Buffer allocate(std::size_t size, Purpose purpose) {
    return lease(size, Placement::kDevice, purpose);
  }

  /// What allocating `size` bytes really takes.
  [[nodiscard]] static std::size_t rounded(std::size_t size) noexcept;

  /// Gives back what is kept for reuse.
  void trim() noexcept;

  /// Of the device's own memory, with what is kept for reuse.
  [[nodiscard]] Budget& budget() noexcept { return budget_; }

  /// The most that buffers could hold of that, and how much of it they do not.
  [[nodiscard]] std::size_t capacity() noexcept;
  [[nodiscard]] std::size_t available() noexcept;

  /// Frees memory for a request of so many bytes, or returns false.
  using Relief = std::function<bool(std::size_t bytes, unsigned earlier_steps)>;

  /// It is asked for as long as giving back the pool is not enough. Set it before the allocator is
  /// shared.
  void set_relief(Relief relief) { relief_ = std::move(relief); }

  [[nodiscard]] AllocatorStats stats(Placement placement) const noexcept;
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

  [[nodiscard]] Buffer lease(std::size_t size, Placement placement, Purpose purpose);
  [[nodiscard]] bool has_pool() const noexcept;
  [[nodiscard]] Allocation reuse(std::size_t size, Placement placement);
  [[nodiscard]] Allocation acquire(std::size_t size, Placement placement);
  [[nodiscard]] Allocation acquire_within_budget(std::size_t size, Placement placement);
  void recycle(const Allocation& allocation, Purpose purpose) noexcept;
  void release(const Allocation& allocation) noexcept;
  [[nodiscard]] Counters& counters(Placement placement) noexcept {
    return counters_[static_cast<std::size_t>(placement)];
  }

  MemorySource& source_;
  unsigned generation_ = fork_generation();
  std::array<Counters, 2> counters_{};
  std::array<std::atomic<std::size_t>, 5> by_purpose_{};
  Budget budget_;
  Relief relief_;

  // A dropped allocation moves through these three in turn.
  std::mutex mutex_;
  std::vector<Allocation> dropped_;
  std::deque<Fenced> fenced_;
  std::map<std::pair<Placement, std::size_t>, std::vector<Allocation>> reusable_;
  std::size_t pooled_bytes_ = 0;
  std::size_t extra_room_ = 0;
};

}  // namespace nearfield::compute
