// What each kind of write does to the next state. Any of these may throw, and leave it half
// changed.
#pragma once

#include <cstddef>

#include "collection/state/state.h"

namespace nearfield::collection {

/// A write in progress. `next` starts as `old.next()`.
struct Edit {
  const State& old;
  State& next;
  const Progress& progress;
  const Interrupt& interrupt;
  Cancellation& cancellation;
  /// Whether the id index and the columns, which states share, may have some of its changes.
  bool is_indexed = false;

  [[nodiscard]] Task task() const noexcept { return {progress, cancellation}; }
};

enum class Existing : std::uint8_t { kRefuse, kReplace };

/// A write of at most so many ids is *small*: it may share a sync with others, and so may build on
/// a state that is yet to be published. A write of more would keep those others waiting.
inline constexpr std::size_t kMostIdsOfSmallWrite = 32;

/// These four return how many records they took.
std::size_t put_records(Edit& edit, const Strings& ids, const Vectors& vectors,
                        const Strings& metadata, Existing existing, const UpsertOptions& options);
std::size_t update_records(Edit& edit, const Strings& ids, const Strings& metadata,
                           const UpdateOptions& options);
std::size_t update_matches(Edit& edit, std::string_view where, std::string_view metadata,
                           const UpdateOptions& options);
std::size_t modify_records(Edit& edit, const ModifyOptions& options, const Modifier& modifier);

/// Returns how many records it removed.
std::size_t remove_records(Edit& edit, const RemoveOptions& options);

}  // namespace nearfield::collection
