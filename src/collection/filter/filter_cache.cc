#include "collection/filter/filter_cache.h"

#include <algorithm>
#include <mutex>

#include "base/process.h"

namespace nearfield::collection {

FilterCache::EntryPtr FilterCache::find(std::string_view where, std::size_t changes) {
  const std::scoped_lock lock(fork_safe_mutex(this));
  auto latest = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if ((*entry)->where == where && (*entry)->changes <= changes &&
        (latest == entries_.end() || (*entry)->changes > (*latest)->changes)) {
      latest = entry;
    }
  }
  if (latest == entries_.end()) {
    return nullptr;
  }
  std::rotate(entries_.begin(), latest, latest + 1);
  return entries_.front();
}

void FilterCache::put(EntryPtr entry, const EntryPtr& extends) {
  constexpr std::size_t kMostEntries = 32;
  const std::scoped_lock lock(fork_safe_mutex(this));
  auto place = std::ranges::find_if(entries_, [&](const EntryPtr& old) {
    return old == extends || (old->changes == entry->changes && old->where == entry->where);
  });
  if (place == entries_.end()) {
    entries_.resize(std::min(entries_.size() + 1, kMostEntries));
    place = entries_.end() - 1;
  }
  place->swap(entry);  // The old entry is destroyed after the unlock.
  std::rotate(entries_.begin(), place, place + 1);
}

std::size_t FilterCache::bytes(bool on_host) const {
  std::unique_lock lock(fork_safe_mutex(this));
  const std::vector<EntryPtr> entries = entries_;
  lock.unlock();
  std::size_t bytes = 0;
  for (const EntryPtr& entry : entries) {
    bytes += entry->passing.rows.bytes(on_host);
  }
  return bytes;
}

}  // namespace nearfield::collection
