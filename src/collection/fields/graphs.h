#pragma once

#include <cstdint>
#include <map>

#include "collection/fields/field_set.h"

namespace nearfield::collection {

/// Links the unlinked rows of each field, if they are worth it.
void link_fields(FieldSet& fields, const Task& task);

/// The graphs of all fields after linking, which is slow and needs no turn. They are then handed to
/// later states, and to the file.
class LinkedGraphs {
 public:
  /// If it `saves`, it also finds the edges that the file lacks.
  LinkedGraphs(FieldSet source, bool saves, const Task& task);

  /// Whether they can be handed to a set that continues the source's rows.
  [[nodiscard]] bool suit(const FieldSet& later) const { return later.is_like(linked_); }
  void hand_to(FieldSet& later, Cancellation& cancellation) const;

  [[nodiscard]] bool have_unsaved_edges() const noexcept { return !edges_.empty(); }
  /// Whether the edges are changes to the graphs that the file of `later` has.
  [[nodiscard]] bool can_save(const FieldSet& later) const;
  void save(store::FrameWriter& frames, FieldSet& later) const;

 private:
  FieldSet linked_;
  std::map<std::uint32_t, index::EdgeChanges> edges_;  ///< By the fields' numbers.
};

/// Writes the edges that the file lacks.
void save_edges(store::FrameWriter& frames, FieldSet& fields, Cancellation& cancellation);

}  // namespace nearfield::collection
