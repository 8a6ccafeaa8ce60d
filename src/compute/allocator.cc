#include "compute/allocator.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <new>

#include "base/errors.h"
#include "base/portable.h"

namespace nearfield::compute {
namespace {

constexpr std::size_t kGranule = 256;
constexpr std::size_t kLargestPooled = std::size_t{32} << 20;
constexpr std::size_t kLargestRecurring = std::size_t{256} << 20;
constexpr std::size_t kPoolLimit = std::size_t{256} << 20;
constexpr std::size_t kLargestRequest = std::size_t{1} << 56;

bool is_pooled(std::size_t size, Purpose purpose) {
  return size <= (purpose == Purpose::kResults ? kLargestRecurring : kLargestPooled);
}

}  // namespace

std::size_t Allocator::rounded(std::size_t size) noexcept {
  // Eight size classes between powers of two let requests of similar sizes reuse memory.
  const std::size_t step = size <= kLargestPooled ? std::bit_floor(size) / 8 : 0;
  return round_up(std::max<std::size_t>(size, 1), std::max(step, kGranule));
}

Buffer Allocator::lease(std::size_t size, MemoryKind memory_kind, Purpose purpose) {
  if (size > kLargestRequest) {
    fail(ErrorCode::kOutOfMemory, "cannot allocate ", size, " bytes");
  }
  struct Lease : Allocation {
    Allocator* allocator = nullptr;
    Purpose purpose = Purpose::kScratch;

    Lease() = default;
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      if (allocator != nullptr) {
        allocator->recycle(*this, purpose);
      }
    }
  };
  auto lease = std::make_shared<Lease>();
  const std::size_t taken = rounded(size);
  Allocation& allocation = *lease;
  lease->purpose = purpose;
  if (is_pooled(taken, purpose) && has_pool()) {
    allocation = reuse(taken, memory_kind);
  }
  if (allocation.handle == nullptr) {
    allocation = acquire(taken, memory_kind);
  }
  lease->allocator = this;

  Counters& counted = counters(memory_kind);
  ++counted.requests;
  raise_peak(counted.peak, counted.in_use += taken);
  if (memory_kind == MemoryKind::kDevice) {
    by_purpose_[static_cast<std::size_t>(purpose)] += taken;
  }
  return {std::move(lease), size};
}

bool Allocator::has_pool() const noexcept {
  return source_.is_asynchronous() && generation_ == fork_generation();
}

Allocation Allocator::reuse(std::size_t size, MemoryKind memory_kind) {
  const std::scoped_lock lock(mutex_);
  std::vector<Allocation>& matching = reusable_[{memory_kind, size}];
  while (matching.empty() && !fenced_.empty() && is_done(fenced_.front().fence)) {
    // One at a time, so that none is in both places if this throws.
    for (auto& passed = fenced_.front().allocations; !passed.empty(); passed.pop_back()) {
      reusable_[{passed.back().memory_kind, passed.back().size}].push_back(passed.back());
    }
    fenced_.pop_front();
  }
  // Record a fence as the last match is taken, so that it has passed by the next request.
  if (matching.size() <= 1 && !dropped_.empty()) {
    fenced_.push_back({.fence = source_.fence(), .allocations = {}});
    fenced_.back().allocations.swap(dropped_);
  }
  if (matching.empty()) {
    return {};
  }
  const Allocation allocation = matching.back();
  matching.pop_back();
  pooled_bytes_ -= size;
  return allocation;
}

Allocation Allocator::acquire(std::size_t size, MemoryKind memory_kind) {
  for (unsigned attempt = 0;; ++attempt) {
    try {
      return acquire_within_budget(size, memory_kind);
    } catch (const Error& error) {
      const auto is_relieved = [&] {
        return memory_kind == MemoryKind::kDevice && relief_ && relief_(size, attempt - 1);
      };
      if (error.code() != ErrorCode::kOutOfMemory || (attempt > 0 && !is_relieved())) {
        throw;
      }
    }
    trim();
  }
}

Allocation Allocator::acquire_within_budget(std::size_t size, MemoryKind memory_kind) {
  const std::size_t counted = memory_kind == MemoryKind::kDevice ? size : 0;
  if (counted > 0) {
    budget_.reserve(counted);
  }
  try {
    const Allocation allocation = source_.acquire(size, memory_kind);
    budget_.confirm();
    ++counters(memory_kind).acquisitions;
    return allocation;
  } catch (...) {
    budget_.give_back(counted);
    budget_.forget_capacity();
    throw;
  }
}

void Allocator::release(const Allocation& allocation) noexcept {
  source_.release(allocation);
  budget_.give_back(allocation.memory_kind == MemoryKind::kDevice ? allocation.size : 0);
}

void Allocator::recycle(const Allocation& allocation, Purpose purpose) noexcept {
  counters(allocation.memory_kind).in_use -= allocation.size;
  if (allocation.memory_kind == MemoryKind::kDevice) {
    by_purpose_[static_cast<std::size_t>(purpose)] -= allocation.size;
  }
  if (is_pooled(allocation.size, purpose) && has_pool()) {
    try {
      const std::scoped_lock lock(mutex_);
      if (allocation.size > kLargestPooled) {
        // A steady loop has up to three of a size: dropped, fenced and reusable.
        extra_room_ = std::max(extra_room_, 3 * allocation.size);
      }
      if (pooled_bytes_ + allocation.size <= kPoolLimit + extra_room_) {
        dropped_.push_back(allocation);
        pooled_bytes_ += allocation.size;
        return;
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): released below instead.
    }
    trim();  // The pool is full of sizes that nobody asks for.
  }
  release(allocation);
}

void Allocator::trim() noexcept {
  if (!has_pool()) {
    return;
  }
  const auto release_all = [&](const std::vector<Allocation>& allocations) {
    for (const Allocation& allocation : allocations) {
      release(allocation);
    }
  };
  const std::scoped_lock lock(mutex_);
  release_all(dropped_);
  for (const Fenced& fenced : fenced_) {
    release_all(fenced.allocations);
  }
  for (const auto& [kind, allocations] : reusable_) {
    release_all(allocations);
  }
  dropped_.clear();
  fenced_.clear();
  reusable_.clear();
  pooled_bytes_ = 0;
  extra_room_ = 0;
}

std::size_t Allocator::capacity() noexcept {
  return budget_.capacity([this] { return source_.free_bytes(); });
}

std::size_t Allocator::available() noexcept {
  const std::size_t most = capacity();
  return most - std::min(most, counters(MemoryKind::kDevice).in_use.load());
}

AllocatorStats Allocator::stats(MemoryKind memory_kind) const noexcept {
  const Counters& counted = counters_[static_cast<std::size_t>(memory_kind)];
  return {.in_use = counted.in_use,
          .peak = counted.peak,
          .requests = counted.requests,
          .acquisitions = counted.acquisitions};
}

void Allocator::reset_peak() noexcept {
  for (Counters& counted : counters_) {
    counted.peak = counted.in_use.load();
  }
  budget_.reset_peak();
}

void Allocator::reset_counts() noexcept {
  for (Counters& counted : counters_) {
    counted.requests = 0;
    counted.acquisitions = 0;
  }
}

}  // namespace nearfield::compute
