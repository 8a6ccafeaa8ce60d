#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collection/filter/matcher.h"

namespace nearfield::collection {

/// An LRU cache of the rows that passed the latest filters. The states of a collection share one
/// until a compaction renumbers the rows, so that an entry can be extended after a write.
/// Thread-safe.
class FilterCache {
 public:
  struct Entry {
    std::string where{};
    std::size_t changes = 0;  ///< RecordStore::changes, at the commit that `passing` is for.
    std::pair<std::uint64_t, std::size_t> fields{};  ///< FieldSet::version, at that commit.
    Passing passing{};
  };
  using EntryPtr = std::shared_ptr<const Entry>;

  /// The filter's latest entry that has at most so many changes, or null.
  [[nodiscard]] EntryPtr find(std::string_view where, std::size_t changes);

  /// Adds an entry, and drops the one that it `extends`, which may be null.
  void put(EntryPtr entry, const EntryPtr& extends);

  /// The memory of the entries: on the host or, if not `on_host`, on GPUs.
  [[nodiscard]] std::size_t bytes(bool on_host) const;

 private:
  std::vector<EntryPtr> entries_;  ///< Most recently used first. Guarded by fork_safe_mutex(this).
};

}  // namespace nearfield::collection
