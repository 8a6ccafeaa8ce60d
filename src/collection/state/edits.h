// What each kind of write does to the next state. Any of these may throw, and leave it half
// changed.
#pragma once

#include <cstddef>

#include "collection/state/state.h"

namespace nearfield::collection {

/// A write in progress. `next` starts as `old.next()`.
struct Edit {
  const State& old;
  State next;
  const Progress& progress;
  const Interrupt& interrupt;
  Cancellation& cancellation;

  [[nodiscard]] Task task() const noexcept { return {progress, cancellation}; }
};

enum class Existing : std::uint8_t { kRefuse, kReplace };

void put_records(Edit& edit, const Strings& ids, const Vectors& vectors, const Strings& metadata,
                 Existing existing, const std::optional<std::string>& replace_where);

/// These two return how many records they took.
std::size_t update_records(Edit& edit, const Strings& ids, const Strings& metadata,
                           const UpdateOptions& options);
std::size_t update_matches(Edit& edit, std::string_view where, std::string_view metadata,
                           const UpdateOptions& options);

/// Returns how many records it removed.
std::size_t remove_records(Edit& edit, const RemoveOptions& options);

}  // namespace nearfield::collection
