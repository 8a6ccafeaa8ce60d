#include "collection/fields/vector_field.h"

#include <vector>

namespace nearfield::collection {

void VectorField::link_like(const VectorField& source, std::span<const std::uint32_t> kept,
                            const Task& task) {
  if (store_.corpus().hnsw() && map_.vectors() > 0) {
    store_.link_like(source.store_, source.map_.vectors_of(kept), task.progress, task.cancellation);
  }
}

std::unique_ptr<FieldStore> VectorField::compacted(std::span<const std::uint32_t> kept,
                                                   const RecordStore& /*records*/,
                                                   const Task& task) const {
  std::unique_ptr<FieldStore> fresh = emptied();
  fresh->append_copies(*this, kept, 0, task);
  static_cast<VectorField&>(*fresh).link_like(*this, kept, task);
  return fresh;
}

void VectorField::append_vectors(const MatrixView& vectors, const Task& task) {
  if (vectors.rows > 0) {
    store_.match_dim(vectors);
    store_.append(vectors, task.progress, task.cancellation);
  }
}

index::VectorStore VectorField::store_for(const MatrixView& queries) const {
  index::VectorStore store = store_;
  if (!store.dim()) {
    store.match_dim(queries);
  }
  Cancellation never;
  store.check_queries(queries, /*checks_values=*/false, std::nullopt, never);
  return store;
}

void VectorField::append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                                std::uint32_t first, const Task& task) {
  const auto& other = static_cast<const VectorField&>(source);
  if (const std::vector<std::uint32_t> vectors = other.map_.vectors_of(from); !vectors.empty()) {
    store_.append_copies(other.store_, vectors, task.progress, task.cancellation);
  }
  for (const std::uint32_t row : from) {
    map_.put(first++, other.map_.count(row));
  }
}

void VectorField::catch_up(const RecordStore& /*before*/, const RecordStore& after,
                           const Task& /*task*/) {
  map_.extend(after.rows(), 0);
}

void VectorField::save(store::FrameWriter& frames, const FieldStore* saved, const Task& task) {
  if (map_.vectors() != store_.corpus().size()) {
    fail(ErrorCode::kStorageError,
         "a write was refused, since its records and vectors disagree; this is a bug in nearfield");
  }
  const auto* old = static_cast<const VectorField*>(saved);
  map_.save(frames, old != nullptr ? old->map_.rows() : 0);
  store_.save(frames, old != nullptr ? &old->store_ : nullptr, nullptr, task.progress,
              task.cancellation);
}

void VectorField::save_kept(store::FrameWriter& frames, const Bitmap& kept,
                            const RecordStore& /*records*/, const Task& task) const {
  VectorMap renumbered(/*lists_starts=*/false);
  for (const std::uint32_t row : kept.list()) {
    renumbered.put(renumbered.rows(), map_.count(row));
  }
  renumbered.save(frames, 0);
  const Bitmap vectors = map_.vectors_of(kept);
  index::VectorStore(store_).save(frames, nullptr, &vectors, task.progress, task.cancellation);
}

void VectorField::load_rows(const store::Changes& changes, std::uint32_t rows, bool links,
                            const Task& task) {
  store_.load(changes, links, task.progress, task.cancellation);
  map_.load(changes, rows, most_per_row_, store_.corpus().size());
}

std::size_t VectorField::bytes(bool on_host) const {
  const CorpusMemory memory = store_.corpus().memory();
  return on_host ? memory.host + store_.saved_graph_bytes() + map_.bytes() : memory.device;
}

}  // namespace nearfield::collection
