#include "collection/fields/graphs.h"

#include <algorithm>
#include <utility>

namespace nearfield::collection {

void link_fields(FieldSet& fields, const Task& task) {
  for (const FieldSet::Entry& entry : fields) {
    if (VectorField* field = entry.vectors()) {
      field->store().link(task.progress, task.cancellation);
    }
  }
}

LinkedGraphs::LinkedGraphs(FieldSet source, bool saves, const Task& task)
    : linked_(std::move(source)) {
  link_fields(linked_, task);
  for (const FieldSet::Entry& entry : linked_) {
    const VectorField* field = entry.vectors();
    if (saves && field != nullptr && field->store().has_unsaved_edges()) {
      edges_.emplace(entry.number, field->store().unsaved_edges(task.cancellation));
    }
  }
}

void LinkedGraphs::hand_to(FieldSet& later, Cancellation& cancellation) const {
  for (const FieldSet::Entry& entry : later) {
    if (VectorField* field = entry.vectors()) {
      field->store().take_graphs(linked_.find(entry)->vectors()->store(), cancellation);
    }
  }
}

bool LinkedGraphs::can_save(const FieldSet& later) const {
  return std::ranges::all_of(later, [&](const FieldSet::Entry& entry) {
    const auto edges = edges_.find(entry.number);
    return edges == edges_.end() || entry.vectors()->store().can_save(edges->second);
  });
}

void LinkedGraphs::save(store::FrameWriter& frames, FieldSet& later) const {
  for (const FieldSet::Entry& entry : later) {
    if (const auto edges = edges_.find(entry.number); edges != edges_.end()) {
      frames.set_field(entry.number);
      entry.vectors()->store().save(frames, edges->second);
    }
  }
}

void save_edges(store::FrameWriter& frames, FieldSet& fields, Cancellation& cancellation) {
  for (const FieldSet::Entry& entry : fields) {
    if (VectorField* field = entry.vectors();
        field != nullptr && field->store().has_unsaved_edges()) {
      frames.set_field(entry.number);
      field->store().save(frames, field->store().unsaved_edges(cancellation));
    }
  }
}

}  // namespace nearfield::collection
