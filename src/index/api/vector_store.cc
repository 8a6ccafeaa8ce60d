#include "index/api/vector_store.h"

#include <algorithm>
#include <utility>

#include "index/arrays/results.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/mending.h"
#include "index/io/copying.h"
#include "index/io/corpus_file.h"
#include "index/io/graph_file.h"
#include "index/quantize/training.h"
#include "index/search/search.h"

namespace nearfield::index {

using detail::Access;

store::Settings VectorStore::settings_for(const CollectionOptions& options) {
  CorpusSettings settings = CorpusSettings::checked(
      options.metric.value_or(Metric::kCosine), options.storage.value_or(Storage::kF32),
      options.quantized, options.dim.value_or(kMaxDim), options.sketch);
  if (settings.quantized && !options.dim) {
    // The default number of subspaces has to wait for the dimension.
    settings.quantized->subspaces = options.quantized.value_or(Quantized{}).subspaces;
  }
  return {.dim = options.dim ? settings.format.public_dim() : 0,
          .metric = settings.format.metric,
          .storage = settings.format.storage,
          .hnsw = graph_settings(options.index.value_or(Index::kFlat)),
          .quantized = settings.quantized};
}

void VectorStore::check_devices(const store::Settings& settings,
                                const runtime::DeviceChoice& devices) {
  CorpusSettings{.format = {.metric = settings.metric, .storage = settings.storage}}.place_on(
      devices);
}

bool VectorStore::has_damaged_graph(const store::Changes& changes, std::size_t rows,
                                    Cancellation& cancellation) {
  const std::optional<Hnsw> hnsw = store::read_schema(changes).hnsw;
  return hnsw && changes.read(store::FrameType::kGraph).size() > 0 &&
         read_graph(changes, {}, *hnsw, rows, cancellation).shape.rows == 0;
}

VectorStore::VectorStore(const store::Settings& settings, const runtime::DeviceChoice& devices,
                         std::optional<bool> sketch)
    : corpus_(empty_corpus(settings, devices, sketch)), has_dim_(settings.dim > 0) {}

VectorStore VectorStore::emptied(std::optional<std::size_t> dim) const {
  store::Settings own = settings();
  if (dim) {
    check_dim(*dim, own.metric);
    own.dim = static_cast<std::uint32_t>(*dim);
  }
  return {own, Access::impl(corpus_).devices, Access::impl(corpus_).format.sketch};
}

std::optional<std::size_t> VectorStore::dim() const noexcept {
  return has_dim_ ? std::optional(corpus_.dim()) : std::nullopt;
}

store::Settings VectorStore::settings() const {
  store::Settings settings = file_settings(Access::impl(corpus_));
  settings.dim = has_dim_ ? settings.dim : 0;
  return settings;
}

void VectorStore::match_dim(const MatrixView& vectors) {
  if (!has_dim_) {
    *this = emptied(vectors.cols * compute::dims_per_element(corpus_.metric()));
  }
  check_vectors(vectors, Access::impl(corpus_).format, "row", 0, "collection");
}

void VectorStore::check_queries(const MatrixView& queries, bool checks_values,
                                std::optional<Stream> stream, Cancellation& cancellation) const {
  const CorpusImpl& corpus = Access::impl(corpus_);
  check_vectors(queries, corpus.format, "query", 0, "collection");
  // Queries on the corpus's own GPU are not refused: they get a status.
  if (checks_values && (queries.location.is_host() ||
                        queries.location != corpus.devices.front(queries.location).location())) {
    runtime::Call call(runtime::cpu_device(), stream, cancellation);
    index::check_queries(call, corpus.format, queries);
  }
}

HostQueries VectorStore::download(const MatrixView& queries, std::optional<Stream> stream,
                                  Cancellation& cancellation) const {
  runtime::Call call(runtime::cpu_device(), stream, cancellation);
  return {call, Access::impl(corpus_).format, queries};
}

double VectorStore::scoring_rate() const {
  const CorpusImpl& corpus = Access::impl(corpus_);
  return corpus.devices.front().speeds().read_bytes /
         static_cast<double>(corpus.format.row_bytes());
}

Neighbors VectorStore::search(const MatrixView& queries, std::size_t k,
                              const SearchOptions& options, const Bitmap* allowed) const {
  return index::search(Access::impl(corpus_),
                       {.options = options, .input = &queries, .allowed = allowed}, k);
}

Neighbors VectorStore::search_maxsim(const MultiView& queries, const Documents& documents,
                                     std::size_t k, const SearchOptions& options,
                                     const Bitmap* allowed) const {
  return index::search_maxsim(Access::impl(corpus_), queries, documents, k, options, allowed);
}

Neighbors VectorStore::renumbered(
    const Neighbors& found, const SearchOptions& options,
    const std::function<std::uint32_t(std::uint32_t)>& new_number) const {
  Neighbors on_host = found.to_host();
  for (std::int64_t& row : on_host.rows.span()) {
    if (row >= 0) {
      row = new_number(static_cast<std::uint32_t>(row));
    }
  }
  const Location location = found.rows.location();
  if (location.is_host()) {
    return on_host;
  }
  Cancellation never;
  runtime::Call call =
      delivering_call(Access::impl(corpus_).devices, location, options.stream, never);
  NeighborsOutput output(call, location, found.rows.rows(), found.rows.cols(), nullptr);
  output.write(0, found.rows.rows(), [&](const compute::Results& results) {
    std::ranges::copy(on_host.rows.span(), results.rows.host<std::int64_t>());
    std::ranges::copy(on_host.scores.span(), results.scores.host<float>());
    std::ranges::copy(on_host.counts.span(), results.counts.host<std::int64_t>());
    std::ranges::copy(on_host.status.span(), results.status.host<std::int32_t>());
  });
  return output.close(found.plan);
}

bool VectorStore::would_drop_originals(std::size_t added) const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  return corpus.originals && corpus.quantized->originals == Originals::kNone &&
         is_enough_to_train(corpus.rows + added);
}

void VectorStore::append(const MatrixView& vectors, const Progress& progress,
                         Cancellation& cancellation) {
  constexpr std::size_t kBulkRows = 4096;
  const bool is_bulk = vectors.rows >= std::min(kBulkRows, corpus_.size() / 8);
  constexpr std::size_t kQuickToTrain = 256;
  const bool trains = corpus_.size() < kQuickToTrain || vectors.rows >= corpus_.size() / 8 ||
                      corpus_.size() + vectors.rows >= 4 * rows_suiting_codebook();
  CorpusBuilder builder(Access::impl(corpus_),
                        {.progress = progress,
                         .total = vectors.rows,
                         .linking = is_bulk ? Linking::kIfDue : Linking::kNever,
                         .training = trains ? Training::kIfDue : Training::kNever},
                        cancellation);
  builder.append(vectors);
  corpus_ = builder.finish();
}

void VectorStore::append_copies(const VectorStore& source, std::span<const std::uint32_t> rows,
                                const Progress& progress, Cancellation& cancellation) {
  corpus_ =
      index::append_copies(corpus_, source.corpus_, rows, Linking::kNever, progress, cancellation);
}

void VectorStore::set_index(const IndexChoice& index, const CopyOptions& options) {
  corpus_ = corpus_.with_index(index, options);
}

void VectorStore::set_index_unlinked(const IndexChoice& index, Cancellation& cancellation) {
  CorpusBuilder builder(Access::impl(corpus_),
                        {.linking = Linking::kNever, .training = Training::kNever}, cancellation);
  builder.set_index(graph_settings(index));
  corpus_ = builder.finish();
}

void VectorStore::reclaim() const noexcept {
  for (const auto* rows = &Access::impl(corpus_); rows != nullptr; rows = rows->originals.get()) {
    const VersionPtr version = rows->placement.version();
    for (const Shard& shard : version->shards) {
      if (!shard.segment->blocks.empty()) {
        shard.segment->blocks.back().reclaim();
      }
    }
  }
}

bool VectorStore::has_provisional_codebook() const noexcept {
  const compute::RowFormat& format = Access::impl(corpus_).format;
  return format.codebook && !format.codebook->is_final;
}

std::size_t VectorStore::rows_suiting_codebook() const noexcept {
  const compute::Codebook* book = Access::impl(corpus_).format.codebook.get();
  return std::max<std::size_t>(*tested_rows_, book != nullptr ? book->trained_rows : 0);
}

bool VectorStore::may_need_training() const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  const compute::Codebook* book = corpus.format.codebook.get();
  return corpus.originals && book != nullptr &&
         (is_outgrown(*book, corpus.rows) ||
          is_due_for_drift_test(*book, rows_suiting_codebook(), corpus.rows));
}

bool VectorStore::needs_training(Cancellation& cancellation) const {
  if (!may_need_training()) {
    return false;
  }
  const CorpusImpl& corpus = Access::impl(corpus_);
  const auto finds_drift = [&](const Placement::Attempt& attempt) {
    return has_drifted(corpus.format, Sample(corpus.format, attempt.shards, {}, corpus.rows,
                                             std::nullopt, cancellation));
  };
  if (has_provisional_codebook() ||
      corpus.originals->placement.run({.verifying = Placement::Verifying::kByCaller}, cancellation,
                                      finds_drift)) {
    return true;
  }
  *tested_rows_ = corpus.rows;
  return false;
}

void VectorStore::train(const Progress& progress, Cancellation& cancellation) {
  verify(cancellation);  // The builder would do that too, but could not be cancelled meanwhile.
  corpus_ = CorpusBuilder(
                Access::impl(corpus_),
                {.progress = progress, .linking = Linking::kNever, .training = Training::kAlways},
                cancellation)
                .finish();
}

bool VectorStore::can_be_mapped() const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  return (corpus.originals && corpus.quantized->originals != Originals::kDevice) ||
         (corpus.devices.devices.size() == 1 && corpus.devices.devices.front()->is_cpu());
}

bool VectorStore::is_like(const VectorStore& other) const {
  return settings() == other.settings() && share_codebook(corpus_, other.corpus_);
}

std::uint32_t VectorStore::linked_rows() const noexcept {
  const VersionPtr version = Access::impl(corpus_).placement.version();
  std::uint32_t rows = 0;
  for (const Shard& shard : version->shards) {
    rows += shard.segment->graph.shape.rows;
  }
  return rows;
}

std::size_t VectorStore::unlinked_rows() const noexcept {
  return corpus_.hnsw() ? corpus_.size() - linked_rows() : 0;
}

double VectorStore::linking_backlog() const noexcept {
  double backlog = 0;
  if (const CorpusImpl& corpus = Access::impl(corpus_); corpus.hnsw) {
    const VersionPtr version = corpus.placement.version();
    for (const Shard& shard : version->shards) {
      const Segment& segment = *shard.segment;
      backlog = std::max(backlog, index::linking_backlog(segment.graph.shape.rows, segment.rows));
    }
  }
  return backlog;
}

void VectorStore::relink(const CorpusBuilder::Options& options, Cancellation& cancellation,
                         const std::function<void(CorpusBuilder&)>& prepare) {
  const CorpusImpl& corpus = Access::impl(corpus_);
  CorpusBuilder builder({.devices = corpus.devices, .format = corpus.format, .hnsw = corpus.hnsw},
                        options, cancellation, corpus.placement.version_for_use(cancellation));
  prepare(builder);
  corpus_ = make_corpus(corpus.settings(), builder.finish_version(), corpus.originals);
}

void VectorStore::link(const Progress& progress, Cancellation& cancellation) {
  if (linking_backlog() > 1) {
    relink({.progress = progress}, cancellation, [](CorpusBuilder& /*builder*/) {});
  }
}

void VectorStore::link_like(const VectorStore& source, std::span<const std::uint32_t> kept,
                            const Progress& progress, Cancellation& cancellation) {
  MendedGraph mended;
  if (const VersionPtr version = Access::impl(corpus_).placement.version();
      version->shards.size() == 1 && version->shards.front().segment->device->is_cpu()) {
    runtime::Call call(runtime::cpu_device(), std::nullopt, cancellation);
    mended = mend_graph(call, *version->shards.front().segment->table,
                        download_graph(Access::impl(source.corpus_), cancellation), kept);
  }
  if (!mended.graph.memory) {
    link(progress, cancellation);
    return;
  }
  relink({.progress = progress}, cancellation, [&](CorpusBuilder& builder) {
    builder.offer_graph({.graph = mended.graph,
                         .device = &runtime::cpu_device(),
                         .loose = std::move(mended.loose)});
  });
}

void VectorStore::take_graphs(const VectorStore& linked, Cancellation& cancellation) {
  if (linked.linked_rows() > linked_rows()) {
    const VersionPtr version = Access::impl(linked.corpus_).placement.version();
    relink({.linking = Linking::kNever}, cancellation,
           [&](CorpusBuilder& builder) { builder.take_graphs(*version); });
  }
}

std::uint64_t VectorStore::file_bytes() const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  const compute::RowFormat& format = corpus.format;
  std::uint64_t bytes = corpus.hnsw ? expected_graph_bytes(corpus.rows, *corpus.hnsw) : 0;
  bytes += corpus.rows * std::uint64_t{format.padded_bytes()};
  if (format.is_quantized()) {
    bytes += corpus.rows * format.norm_bytes() + format.codebook->words.size() * sizeof(float);
    bytes += corpus.originals ? corpus.rows * corpus.originals->format.padded_bytes() : 0;
  }
  return bytes;
}

std::size_t VectorStore::saved_graph_bytes() const noexcept {
  const VersionPtr version = Access::impl(corpus_).placement.version();
  const compute::Graph& searched = version->nearest_to_host().front().segment->graph;
  return searched.memory.host() != saved_graph_.memory.host() ? saved_graph_.memory.size() : 0;
}

void VectorStore::save(store::FrameWriter& frames, const VectorStore* saved, const Bitmap* kept,
                       const Progress& progress, Cancellation& cancellation) {
  const CorpusImpl& corpus = Access::impl(corpus_);
  if (!has_dim_) {
    return;
  }
  save_rows(frames, corpus, saved != nullptr ? &Access::impl(saved->corpus_) : nullptr, kept,
            progress, cancellation);
  if (saved == nullptr || !is_like(*saved)) {
    saved_graph_ = kept == nullptr ? download_graph(corpus, cancellation) : compute::Graph{};
    write_graph(frames, saved_graph_);
  } else if (has_unsaved_edges() && linked_rows() > saved->linked_rows() &&
             linked_rows() - saved_graph_.shape.rows > saved_graph_.shape.rows / 10) {
    save(frames, unsaved_edges(cancellation));
  }
}

bool VectorStore::has_unsaved_edges() const noexcept {
  return Access::impl(corpus_).devices.devices.size() == 1 &&
         linked_rows() > saved_graph_.shape.rows;
}

EdgeChanges VectorStore::unsaved_edges(Cancellation& cancellation) const {
  return {saved_graph_, download_graph(Access::impl(corpus_), cancellation), cancellation};
}

bool VectorStore::can_save(const EdgeChanges& edges) const noexcept {
  return edges.saved().memory.host() == saved_graph_.memory.host();
}

void VectorStore::save(store::FrameWriter& frames, const EdgeChanges& edges) {
  edges.write(frames);
  saved_graph_ = edges.graph();
}

void VectorStore::load(const store::Changes& changes, bool links, const Progress& progress,
                       Cancellation& cancellation) {
  using enum store::FrameType;
  if (has_dim_ && (changes.is_whole() || changes.has(kVectors) || changes.has(kCodes) ||
                   changes.has(kGraph) || changes.has(kEdges))) {
    LoadedRows loaded =
        load_rows(changes, {corpus_, saved_graph_}, links ? Linking::kIfFarBehind : Linking::kNever,
                  progress, cancellation);
    corpus_ = std::move(loaded.corpus);
    saved_graph_ = std::move(loaded.saved_graph);
  }
}

void VectorStore::verify(Cancellation& cancellation) const {
  static_cast<void>(Access::impl(corpus_).most_exact().placement.version_for_use(cancellation));
}

bool VectorStore::is_lost() const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  return corpus.placement.is_lost() || corpus.most_exact().placement.is_lost();
}

void VectorStore::rescue(Cancellation& cancellation, const std::function<void()>& reload) const {
  try {
    for (const auto* rows = &Access::impl(corpus_); rows != nullptr; rows = rows->originals.get()) {
      rows->placement.evacuate(cancellation);
    }
  } catch (const RowsLost&) {
    if (!reload) {
      throw;
    }
    retry_if_lost(reload);
  }
}

}  // namespace nearfield::index
