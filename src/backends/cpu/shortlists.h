#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/tasks.h"
#include "base/spin.h"
#include "compute/device.h"
#include "compute/ranking.h"

namespace nearfield::cpu {

/// The top k keys so far of each of some queries. Thread-safe until `write`.
///
/// All threads share one list a query, so each gains from the threshold, or *bar*, that the others
/// have raised, and there is nothing to merge. Few keys pass the bar, so the lock is rarely taken.
/// A list is unordered and has room for 1.5k keys; when it is full, quickselect cuts it back to the
/// best k, which makes the amortised cost of a key constant for any k.
class Shortlists {
 public:
  /// Splits `queries` into passes whose lists take a bounded amount of memory, with at least one
  /// query in each.
  [[nodiscard]] static Split passes(std::size_t queries, std::size_t k);

  /// Only keys above `floor` are kept. The lists live in the workspace's current scope.
  Shortlists(std::size_t queries, std::size_t k, compute::Key floor, compute::Context context);

  /// A key that is not above the bar cannot be among the best k. The bar only ever rises.
  [[nodiscard]] compute::Key bar(std::size_t query) const noexcept {
    return lists_[query].bar.load(std::memory_order_relaxed);
  }

  /// No key may be offered twice for one query.
  void offer(std::size_t query, std::span<const compute::Key> keys) noexcept;

  /// Sorts the lists, and writes rows, scores and counts, but no status. List i goes to the slots
  /// of query `queries[i]`, or of query i if `queries` is empty.
  void write(const compute::ResultSlots& slots, std::span<const std::uint32_t> queries = {});

 private:
  struct alignas(kCacheLine) List {
    std::atomic<compute::Key> bar{compute::kNoKey};
    SpinLock lock{};
    std::size_t size = 0;
    compute::Key* keys = nullptr;
  };

  void cut_back(List& list) const noexcept;
  void sort();

  std::size_t k_;
  Cancellation& cancellation_;
  compute::Buffer list_memory_;
  compute::Buffer key_memory_;
  std::span<List> lists_;
};

}  // namespace nearfield::cpu
