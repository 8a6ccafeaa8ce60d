#include "nearfield/collection.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "collection/browse/facets.h"
#include "collection/browse/table.h"
#include "collection/engine/engine.h"
#include "collection/engine/failures.h"
#include "collection/search/hits.h"
#include "collection/state/compaction.h"
#include "collection/state/state_file.h"
#include "runtime/registry.h"
#include "runtime/statistics.h"
#include "store/files.h"
#include "store/saving.h"

namespace nearfield {

using collection::Edit;
using collection::Existing;
using collection::State;
using detail::Access;
using runtime::Operation;
using store::Database;

namespace {

/// For Engine::write.
std::optional<std::size_t> named_ids(const std::optional<Strings>& ids) {
  return ids ? std::optional(ids->size()) : std::nullopt;
}

/// Saves the live records. A graph that leads through deleted rows is mended first: by the CPU in
/// the draft's own pages, and by a GPU only if it has the room for a copy.
void save_backup(store::Draft& draft, const State& state, const Progress& progress,
                 Cancellation& cancellation) {
  const auto has_graph = [](const index::VectorStore& store) {
    return store.corpus().hnsw().has_value();
  };
  const auto has_graph_on_gpu = [&](const index::VectorStore& store) {
    return has_graph(store) && store.corpus().device() != runtime::cpu_device().id();
  };
  std::optional<State> compacted;
  if (state.fields.any_store(has_graph) && !state.records.tombstones().empty()) {
    if (!state.fields.any_store(has_graph_on_gpu)) {
      const collection::Compaction copy(std::make_shared<State>(state.next()),
                                        {.draft = &draft, .maps = true}, progress, cancellation);
      return;
    }
    static_cast<void>(
        collection::shortage_in([&] { compacted = state.compacted(progress, cancellation); }));
  }
  draft.append(cancellation, [&](store::FrameWriter& frames) {
    save_live_records(frames, compacted ? *compacted : state, progress, cancellation);
  });
}

/// Restores a backup or, as a backup, saves what a damaged file still has. Returns the records.
std::size_t copy_collection(const std::filesystem::path& from, const std::filesystem::path& to,
                            store::Saving saving, const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  std::optional<State> state;
  const auto load = [&](const store::Changes& changes) {
    state = collection::load_checked(changes, /*keeps_index=*/true, options.progress, cancellation);
  };
  Database source(from, Database::Role::kReader);
  if (saving == store::Saving::kRestore) {
    source.catch_up(cancellation, load);
  } else {
    source.salvage(cancellation, load);
  }
  store::save_file(to, saving, source.file().get(), cancellation, [&](store::Draft& draft) {
    save_backup(draft, *state, options.progress, cancellation);
  });
  return state->records.size();
}

}  // namespace

Collection::Collection(const CollectionOptions& options)
    : engine_(std::make_unique<collection::Engine>(std::nullopt, options)) {}

Collection::Collection(const std::filesystem::path& path, const CollectionOptions& options)
    : engine_(std::make_unique<collection::Engine>(path, options)) {}

Collection::Collection(Collection&&) noexcept = default;
Collection& Collection::operator=(Collection&&) noexcept = default;
Collection::~Collection() = default;

std::size_t Collection::check(const std::filesystem::path& path, const CallOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  std::size_t records = 0;
  Database(path, Database::Role::kReader)
      .catch_up(cancellation, [&](const store::Changes& changes) {
        records = collection::verify(changes, options.progress, cancellation);
      });
  return records;
}

std::size_t Collection::recover(const std::filesystem::path& path,
                                const std::filesystem::path& copy, const CallOptions& options) {
  if (store::resolve_path(path, "open") == store::resolve_path(copy, "write")) {
    refuse(copy, " is the damaged file itself, but its records need another");
  }
  return copy_collection(path, copy, store::Saving::kBackup, options);
}

void Collection::restore(const std::filesystem::path& backup, const std::filesystem::path& path,
                         const CallOptions& options) {
  copy_collection(backup, path, store::Saving::kRestore, options);
}

void Collection::add(const Strings& ids, const MatrixView& vectors, const Strings& metadata,
                     const CallOptions& options) {
  add(ids, Vectors{{"", {vectors}}}, metadata, options);
}

void Collection::add(const Strings& ids, const Vectors& vectors, const Strings& metadata,
                     const CallOptions& options) {
  const Operation operation(Operation::kWrite, ids.size());
  engine_->write(options, ids.size(), [&](Edit& edit) {
    put_records(edit, ids, vectors, metadata, Existing::kRefuse, {});
  });
}

std::size_t Collection::upsert(const Strings& ids, const MatrixView& vectors,
                               const Strings& metadata, const UpsertOptions& options) {
  return upsert(ids, Vectors{{"", {vectors}}}, metadata, options);
}

std::size_t Collection::upsert(const Strings& ids, const Vectors& vectors, const Strings& metadata,
                               const UpsertOptions& options) {
  const Operation operation(Operation::kWrite, ids.size());
  const auto named = options.replace_where ? std::nullopt : std::optional(ids.size());
  std::size_t taken = 0;
  engine_->write(options.call, named, [&](Edit& edit) {
    taken = put_records(edit, ids, vectors, metadata, Existing::kReplace, options);
  });
  return taken;
}

std::size_t Collection::update(const Strings& ids, const Strings& metadata,
                               const UpdateOptions& options) {
  const Operation operation(Operation::kWrite, ids.size());
  std::size_t taken = 0;
  engine_->write(options.call, ids.size(),
                 [&](Edit& edit) { taken = update_records(edit, ids, metadata, options); });
  return taken;
}

std::size_t Collection::update_where(std::string_view where, std::string_view metadata,
                                     const UpdateOptions& options) {
  Operation operation(Operation::kWrite, 0);
  std::size_t taken = 0;
  engine_->write(options.call, std::nullopt,
                 [&](Edit& edit) { taken = update_matches(edit, where, metadata, options); });
  operation.set_items(taken);
  return taken;
}

std::size_t Collection::modify(const ModifyOptions& options, const Modifier& modifier) {
  Operation operation(Operation::kWrite, 0);
  std::size_t taken = 0;
  engine_->write(options.call, named_ids(options.ids),
                 [&](Edit& edit) { taken = modify_records(edit, options, modifier); });
  operation.set_items(taken);
  return taken;
}

std::size_t Collection::remove(const RemoveOptions& options) {
  Operation operation(Operation::kWrite, 0);
  std::size_t removed = 0;
  engine_->write(options.call, named_ids(options.ids),
                 [&](Edit& edit) { removed = remove_records(edit, options); });
  operation.set_items(removed);
  return removed;
}

void Collection::transact(const std::function<void(Transaction&)>& work,
                          const CallOptions& options) {
  engine_->write(options, std::nullopt, [&](Edit& edit) {
    Transaction transaction(edit);
    work(transaction);
    transaction.throw_if_failed();
  });
}

void Collection::set_index(const IndexChoice& index, const CallOptions& options) {
  set_index("", index, options);
}

void Collection::set_index(std::string_view field, const IndexChoice& index,
                           const CallOptions& options) {
  engine_->write(options, std::nullopt, [&](Edit& edit) {
    edit.next.fields.dense(field).store().set_index(index,
                                                    {.progress = edit.progress,
                                                     .timeout = edit.cancellation.remaining(),
                                                     .interrupt = edit.interrupt});
  });
}

void Collection::add_field(std::string_view name, const Field& field, const CallOptions& options) {
  transact([&](Transaction& writes) { writes.add_field(name, field); }, options);
}

void Collection::drop_field(std::string_view name, const CallOptions& options) {
  transact([&](Transaction& writes) { writes.drop_field(name); }, options);
}

void Collection::set_idf(std::string_view field, bool idf, const CallOptions& options) {
  transact([&](Transaction& writes) { writes.set_idf(field, idf); }, options);
}

void Collection::set_model(const Model& model, const CallOptions& options) {
  engine_->write(options, std::nullopt, [&](Edit& edit) { edit.next.fields.set_model(model); });
}

void Collection::set_property(std::string_view name, const std::optional<std::string>& json,
                              const CallOptions& options) {
  transact([&](Transaction& writes) { writes.set_property(name, json); }, options);
}

void Collection::clear() {
  const Operation operation(Operation::kWrite, 0);
  engine_->write({}, std::nullopt, [](Edit& edit) { edit.next = edit.old.emptied(); });
}

void Collection::compact(const CallOptions& options) {
  const Operation operation(Operation::kBuild, engine_->published()->records.size());
  engine_->compact(options);
}

void Collection::settle(const CallOptions& options) { engine_->settle(options); }

std::vector<std::optional<Record>> Collection::get(const Strings& ids,
                                                   const GetOptions& options) const {
  std::vector<std::optional<Record>> records;
  engine_->read({}, [&](const State& state) { records = state.get(ids, options.with_vectors); });
  return records;
}

std::vector<Hits> Collection::search(const MatrixView& queries, std::size_t k,
                                     const QueryOptions& options) const {
  return search(Query{.target = queries}, k, options);
}

std::vector<Hits> Collection::search(const Query& query, std::size_t k,
                                     const QueryOptions& options) const {
  std::vector<Hits> hits;
  engine_->read(
      {.timeout = options.timeout, .interrupt = options.interrupt},
      [&](const State& state) { hits = collection::find_hits(state, query, k, options); });
  return hits;
}

HitTable Collection::search_table(const MatrixView& queries, std::size_t k,
                                  const QueryOptions& options) const {
  return search_table(Query{.target = queries}, k, options);
}

HitTable Collection::search_table(const Query& query, std::size_t k,
                                  const QueryOptions& options) const {
  HitTable table;
  engine_->read(
      {.timeout = options.timeout, .interrupt = options.interrupt},
      [&](const State& state) { table = collection::find_table(state, query, k, options); });
  return table;
}

std::size_t Collection::size() const { return engine_->state()->records.size(); }

std::size_t Collection::count(std::string_view where, const CallOptions& options) const {
  Cancellation cancellation(options.timeout, options.interrupt);
  return engine_->state(options)->matching(collection::Filter(where), cancellation).count();
}

bool Collection::contains(std::string_view id) const {
  return engine_->state()->records.find(id) != collection::kNoRow;
}

std::optional<std::size_t> Collection::dim() const {
  return engine_->state()->fields.unnamed().store().dim();
}

std::optional<std::size_t> Collection::last_known_dim() const {
  return engine_->published()->fields.unnamed().store().dim();
}

Fields Collection::last_known_fields() const { return engine_->published()->fields.specs(); }

RecordCursor Collection::records(const RecordsOptions& options) const {
  return Access::make<Snapshot>(engine_->lasting_state(options.call)).records(options);
}

std::vector<Facet> Collection::facets(std::string_view key, const FacetOptions& options) const {
  return count_facets(*engine_->state(options.call), key, options);
}

std::vector<Column> Collection::to_table(const TableOptions& options) const {
  std::vector<Column> table;
  engine_->read(options.call,
                [&](const State& state) { table = table_of_records(state, options); });
  return table;
}

Snapshot Collection::snapshot() const { return Access::make<Snapshot>(engine_->lasting_state({})); }

Snapshot Collection::last_known_snapshot() const {
  return Access::make<Snapshot>(engine_->published());
}

Properties Collection::properties() const { return engine_->state()->properties(); }

CollectionInfo Collection::info() const {
  const auto state = engine_->state();
  const collection::FieldSet& fields = state->fields;
  const Corpus& corpus = fields.unnamed().store().corpus();
  std::size_t unlinked = 0;
  fields.for_each_store([&](const auto& store) { unlinked += store.unlinked_rows(); });
  return {.path = engine_->path(),
          .read_only = engine_->is_read_only(),
          .records = state->records.size(),
          .deleted = state->records.tombstones().size(),
          .dim = fields.unnamed().store().dim(),
          .metric = corpus.metric(),
          .storage = corpus.storage(),
          .index = corpus.index(),
          .hnsw = corpus.hnsw(),
          .device = corpus.device(),
          .device_bytes = state->bytes(/*on_host=*/false),
          .host_bytes = state->bytes(/*on_host=*/true),
          .file_bytes = engine_->file() != nullptr ? engine_->file()->bytes() : 0,
          .quantized = corpus.quantized(),
          .unlinked = unlinked,
          .fields = fields.specs(),
          .model = fields.model() != nullptr ? std::optional(*fields.model()) : std::nullopt};
}

bool Collection::refresh(const CallOptions& options) { return engine_->refresh(options); }

void Collection::backup(const std::filesystem::path& path, const CallOptions& options) const {
  const Operation operation(Operation::kSave, engine_->published()->records.size());
  Cancellation cancellation(options.timeout, options.interrupt);
  if (store::resolve_path(path, "write") == engine_->path()) {
    refuse(path, " is the collection's own file, but a backup needs another");
  }
  engine_->read(options, [&](const State& state) {
    const auto source = engine_->file() != nullptr ? engine_->file()->file() : nullptr;
    store::save_file(path, store::Saving::kBackup, source.get(), cancellation, [&](auto& draft) {
      save_backup(draft, state, options.progress, cancellation);
    });
  });
}

void Collection::close() noexcept { engine_->close(); }

}  // namespace nearfield
