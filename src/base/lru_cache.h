#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/process.h"

namespace nearfield {

/// A small least-recently-used cache, searched linearly. Thread-safe.
template <class Key, class T>
class LruCache {
 public:
  using Entry = std::pair<Key, std::shared_ptr<const T>>;

  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  /// Returns null on a miss.
  template <class Like>
  [[nodiscard]] std::shared_ptr<const T> find(const Like& key) {
    const std::scoped_lock lock(fork_safe_mutex(this));
    return bring_forward(key) ? entries_.front().second : nullptr;
  }

  void put(Key key, std::shared_ptr<const T> value) {
    const std::scoped_lock lock(fork_safe_mutex(this));
    if (!bring_forward(key)) {
      entries_.resize(std::min(entries_.size() + 1, capacity_));
      std::rotate(entries_.begin(), entries_.end() - 1, entries_.end());
      entries_.front().first = std::move(key);
    }
    entries_.front().second.swap(value);  // The old value is destroyed after the unlock.
  }

  [[nodiscard]] std::vector<Entry> entries() const {
    const std::scoped_lock lock(fork_safe_mutex(this));
    return entries_;
  }

 private:
  template <class Like>
  bool bring_forward(const Like& key) {
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.first == key; });
    if (found == entries_.end()) {
      return false;
    }
    std::rotate(entries_.begin(), found, found + 1);
    return true;
  }

  std::size_t capacity_;
  std::vector<Entry> entries_;  ///< Most recent first.
};

}  // namespace nearfield
