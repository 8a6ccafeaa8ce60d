#include "nearfield/collection.h"

#include <utility>

#include "base/errors.h"
#include "collection/archive.h"
#include "collection/engine.h"
#include "collection/reading.h"
#include "collection/verification.h"
#include "index/access.h"
#include "runtime/statistics.h"
#include "store/files.h"

namespace nearfield {

using collection::Edit;
using collection::Existing;
using collection::State;
using detail::Access;
using runtime::Operation;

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
  store::read_database(path, cancellation, [&](const store::Tables& tables) {
    records = collection::verify(tables, options.progress, cancellation);
  });
  return records;
}

void Collection::add(const Strings& ids, const MatrixView& vectors, const Strings& metadata,
                     const CallOptions& options) {
  const Operation operation(Operation::kWrite, ids.size());
  engine_->write(options, [&](Edit& edit) {
    put_records(edit, ids, vectors, metadata, Existing::kRefuse, std::nullopt);
  });
}

void Collection::upsert(const Strings& ids, const MatrixView& vectors, const Strings& metadata,
                        const UpsertOptions& options) {
  const Operation operation(Operation::kWrite, ids.size());
  engine_->write(options.call, [&](Edit& edit) {
    put_records(edit, ids, vectors, metadata, Existing::kReplace, options.replace_where);
  });
}

void Collection::update(const Strings& ids, const Strings& metadata, const UpdateOptions& options) {
  const Operation operation(Operation::kWrite, ids.size());
  engine_->write(options.call,
                 [&](Edit& edit) { update_records(edit, ids, metadata, options.remove_keys); });
}

std::size_t Collection::remove(const RemoveOptions& options) {
  Operation operation(Operation::kWrite, 0);
  std::size_t removed = 0;
  engine_->write(options.call, [&](Edit& edit) { removed = remove_records(edit, options); });
  operation.set_items(removed);
  return removed;
}

void Collection::set_index(const IndexChoice& index, const CallOptions& options) {
  engine_->write(options, [&](Edit& edit) {
    edit.next.corpus =
        edit.old.corpus().with_index(index, {.progress = options.progress,
                                             .timeout = edit.cancellation.remaining(),
                                             .interrupt = options.interrupt});
  });
}

void Collection::clear() {
  const Operation operation(Operation::kWrite, 0);
  engine_->write({}, [](Edit& edit) { edit.next = edit.next.emptied(); });
}

void Collection::compact(const CallOptions& options) {
  const Operation operation(Operation::kBuild, size());
  engine_->write(options, [](Edit& edit) {
    edit.next = edit.next.compacted(edit.progress, edit.cancellation);
  });
}

std::vector<std::optional<Record>> Collection::get(const Strings& ids,
                                                   const GetOptions& options) const {
  return engine_->read({}, [&](const State& state) {
    std::vector<std::uint32_t> rows;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (const std::uint32_t row = state.ledger().find(ids[i]); row != collection::kNoRow) {
        rows.push_back(row);
        places.push_back(i);
      }
    }
    std::vector<Record> found = read_records(state, rows, options.with_vectors);
    std::vector<std::optional<Record>> records(ids.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      records[places[i]] = std::move(found[i]);
    }
    return records;
  });
}

std::vector<Hits> Collection::search(const MatrixView& queries, std::size_t k,
                                     const QueryOptions& options) const {
  return engine_->read({.timeout = options.timeout, .interrupt = options.interrupt},
                       [&](const State& state) { return find_hits(state, queries, k, options); });
}

std::size_t Collection::size() const { return engine_->state()->ledger().live_rows(); }

std::size_t Collection::count(std::string_view where, const CallOptions& options) const {
  Cancellation cancellation(options.timeout, options.interrupt);
  return collection::count_rows(
      engine_->state()->matching(collection::Filter(where), cancellation));
}

bool Collection::contains(std::string_view id) const {
  return engine_->state()->ledger().find(id) != collection::kNoRow;
}

std::optional<std::size_t> Collection::dim() const {
  const auto state = engine_->state();
  return state->contents().has_dim ? std::optional(state->corpus().dim()) : std::nullopt;
}

RecordCursor Collection::records(const RecordsOptions& options) const {
  const auto state = engine_->lasting_state(options.call);
  Cancellation cancellation(options.call.timeout, options.call.interrupt);
  const collection::Bits matches = state->matching(collection::Filter(options.where), cancellation);
  return Access::make<RecordCursor>(state, collection::list_rows(matches), options.with_vectors);
}

Snapshot Collection::snapshot() const { return Access::make<Snapshot>(engine_->lasting_state({})); }

CollectionInfo Collection::info() const {
  const auto state = engine_->state();
  const Corpus& corpus = state->corpus();
  const CorpusMemory memory = corpus.memory();
  CollectionInfo info{
      .path = engine_->path(),
      .read_only = engine_->is_read_only(),
      .records = state->ledger().live_rows(),
      .deleted = state->ledger().deletions().size(),
      .dim = state->contents().has_dim ? std::optional(corpus.dim()) : std::nullopt,
      .metric = corpus.metric(),
      .storage = corpus.storage(),
      .index = corpus.index(),
      .hnsw = corpus.hnsw(),
      .device = corpus.device(),
      .device_bytes = memory.device,
      .host_bytes = memory.host + state->ledger().bytes() + state->contents().columns->bytes()};
  info.quantized = corpus.quantized();
  info.host_bytes += state->subset_bytes(true);
  info.device_bytes += state->subset_bytes(false);
  info.file_bytes = info.path ? store::database_bytes(*info.path) : 0;
  return info;
}

bool Collection::refresh(const CallOptions& options) { return engine_->refresh(options); }

void Collection::backup(const std::filesystem::path& path, const CallOptions& options) const {
  const Operation operation(Operation::kSave, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  if (store::resolve_path(path, "write") == engine_->path()) {
    refuse(path, " is the collection's own file, but a backup needs another");
  }
  engine_->read(options, [&](const State& state) {
    store::replace_database(path, state.contents().settings(), cancellation,
                            [&](store::Tables& tables) {
                              save_all(tables, state.contents(), options.progress, cancellation);
                            });
  });
}

void Collection::close() noexcept { engine_->close(); }

}  // namespace nearfield
