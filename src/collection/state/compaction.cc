#include "collection/state/compaction.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "collection/fields/graphs.h"
#include "collection/state/state_file.h"

namespace nearfield::collection {

Compaction::Compaction(std::shared_ptr<const State> source, const Options& options,
                       const Progress& progress, Cancellation& cancellation)
    : seen_(std::move(source)),
      draft_(options.draft),
      source_rows_(seen_->records.rows()),
      fresh_(seen_->emptied()) {
  if (options.drops_deleted || options.maps) {
    kept_ = seen_->live_rows().list();
  }
  State start = seen_->next();
  for (const FieldSet::Entry& entry : start.fields) {
    VectorField* field = kept_ && options.trains ? entry.vectors() : nullptr;
    if (field != nullptr && field->store().needs_training(cancellation)) {
      field->store().train(progress, cancellation);
    }
  }
  if (options.maps) {
    map_live_records(start, progress, cancellation);
  } else {
    fresh_ = kept_ ? start.compacted(progress, cancellation) : start.folded(cancellation);
    if (draft_ != nullptr) {
      save_state(*draft_, fresh_, progress, cancellation);
    }
  }
  fresh_.records.reserve_spare();
  fresh_.records.publish();
}

void Compaction::map_live_records(const State& source, const Progress& progress,
                                  Cancellation& cancellation) {
  draft_->append(cancellation, [&](store::FrameWriter& frames) {
    save_live_records(frames, source, progress, cancellation);
  });
  draft_->map(cancellation, [&](const store::Changes& changes) {
    load_changes(changes, fresh_, /*links=*/false, progress, cancellation);
  });
  for (const FieldSet::Entry& entry : fresh_.fields) {
    // A field with a provisional codebook was saved with its graph.
    const VectorField* old = source.fields.find(entry)->vectors();
    if (old != nullptr && !source.records.tombstones().empty() &&
        !old->store().has_provisional_codebook()) {
      entry.vectors()->link_like(*old, kept_.value(), {progress, cancellation});
    }
  }
  link_fields(fresh_.fields, {progress, cancellation});  // A newly trained field has no graph.
  if (fresh_.fields.any_store(&index::VectorStore::has_unsaved_edges)) {
    draft_->append(cancellation, [&](store::FrameWriter& frames) {
      save_edges(frames, fresh_.fields, cancellation);
    });
  }
  fresh_.prepare_like(source, cancellation);
}

std::vector<std::uint32_t> Compaction::dropped_rows() const {
  const std::span tombstones = seen_->records.tombstones();
  return {tombstones.begin(), kept_ ? tombstones.end() : tombstones.begin()};
}

bool Compaction::can_replay(const State& later) const {
  return later.continues(*seen_) && later.fields.is_like(seen_->fields);
}

std::size_t Compaction::lag_behind(const State& later) const noexcept {
  return later.records.changes() - seen_->records.changes();
}

std::uint32_t Compaction::renumbered(std::uint32_t row) const noexcept {
  if (!kept_) {
    return row;
  }
  return static_cast<std::uint32_t>(row < source_rows_
                                        ? std::ranges::lower_bound(*kept_, row) - kept_->begin()
                                        : row - source_rows_ + std::ssize(*kept_));
}

void Compaction::copy_fields(const State& later, std::span<const std::uint32_t> added, bool links,
                             State& next, const Task& task) const {
  for (const FieldSet::Entry& entry : next.fields) {
    entry.store->append_copies(*later.fields.find(entry)->store, added, fresh_.records.rows(),
                               task);
  }
  next.fields.catch_up(fresh_.records, next.records, task);
  if (links && !added.empty()) {
    link_fields(next.fields, task);
  }
}

void Compaction::share_fields(const State& later, State& next) const {
  next.fields = FieldSet(later.fields);
  for (const FieldSet::Entry& entry : next.fields) {
    if (entry.vectors() != nullptr && draft_ != nullptr) {
      entry.vectors()->store().take_file_of(fresh_.fields.find(entry)->vectors()->store());
    }
  }
}

void Compaction::replay(std::shared_ptr<const State> later, bool links,
                        Cancellation& cancellation) {
  const RecordStore& old = seen_->records;
  const RecordStore& now = later->records;
  std::vector<std::uint32_t> added(now.rows() - old.rows());
  std::iota(added.begin(), added.end(), old.rows());

  State next = fresh_.next();
  for (const std::uint32_t row : added) {
    next.records.add(now.id(row), now.first_metadata()[row]);
  }
  for (std::size_t update = old.updates().size(); update < now.updates().size(); ++update) {
    next.records.update(renumbered(now.updated_rows()[update]), now.updates()[update]);
  }
  for (const std::uint32_t row : now.tombstones().subspan(old.tombstones().size())) {
    next.records.remove(renumbered(row));
  }
  next.set_properties(later->properties());
  const Progress silent;
  if (kept_) {
    copy_fields(*later, added, links, next, {silent, cancellation});
  } else {
    share_fields(*later, next);
  }
  if (draft_ != nullptr && (lag_behind(*later) > 0 || !next.has_properties_of(fresh_))) {
    draft_->append(cancellation, [&](store::FrameWriter& frames) {
      save_state(frames, next, &fresh_, {}, cancellation);
    });
  }
  next.records.reserve();
  next.records.publish();
  fresh_ = std::move(next);
  seen_ = std::move(later);
}

}  // namespace nearfield::collection
