#include "index/api/vector_store.h"

#include "index/hnsw/graph.h"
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
      options.quantized, options.dim.value_or(kMaxDim));
  if (settings.quantized && !options.dim) {
    // The default number of subspaces has to wait for the dimension.
    settings.quantized->subspaces = options.quantized.value_or(Quantized{}).subspaces;
  }
  return {.dim = options.dim ? settings.format.dim : 0,
          .metric = settings.format.metric,
          .storage = settings.format.storage,
          .hnsw = graph_settings(options.index.value_or(Index::kFlat)),
          .quantized = settings.quantized};
}

void VectorStore::check_devices(const store::Settings& settings,
                                const runtime::DeviceChoice& devices) {
  CorpusSettings{.format = {.storage = settings.storage}}.place_on(devices);
}

bool VectorStore::has_damaged_graph(const store::Changes& changes, std::size_t rows,
                                    Cancellation& cancellation) {
  const std::optional<Hnsw> hnsw = store::read_schema(changes).hnsw;
  return hnsw && changes.read(store::FrameType::kGraph).size() > 0 &&
         read_graph(changes, *hnsw, rows, cancellation).shape.rows == 0;
}

VectorStore::VectorStore(const store::Settings& settings, const runtime::DeviceChoice& devices)
    : corpus_(empty_corpus(settings, devices)), has_dim_(settings.dim > 0) {}

VectorStore VectorStore::emptied(std::optional<std::size_t> dim) const {
  store::Settings own = settings();
  if (dim) {
    check_dim(*dim);
    own.dim = static_cast<std::uint32_t>(*dim);
  }
  return {own, Access::impl(corpus_).devices};
}

std::optional<std::size_t> VectorStore::dim() const noexcept {
  return has_dim_ ? std::optional<std::size_t>(Access::impl(corpus_).format.dim) : std::nullopt;
}

store::Settings VectorStore::settings() const {
  store::Settings settings = file_settings(Access::impl(corpus_));
  settings.dim = has_dim_ ? settings.dim : 0;
  return settings;
}

void VectorStore::check_queries(const MatrixView& queries, bool checks_values,
                                std::optional<Stream> stream, Cancellation& cancellation) const {
  const CorpusImpl& corpus = Access::impl(corpus_);
  check_vectors(queries, corpus.format.dim, "query", 0, "collection");
  // Queries on the corpus's own GPU are not refused: they get a status.
  if (checks_values && (queries.location.is_host() ||
                        queries.location != corpus.devices.front(queries.location).location())) {
    runtime::Call call(runtime::cpu_device(), stream, cancellation);
    index::check_queries(call, corpus.format, queries);
  }
}

Neighbors VectorStore::search(const MatrixView& queries, std::size_t k,
                              const SearchOptions& options, const Bitmap* allowed) const {
  return index::search(Access::impl(corpus_),
                       {.options = options, .input = &queries, .allowed = allowed}, k);
}

bool VectorStore::would_drop_originals(std::size_t added) const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  return corpus.originals && corpus.quantized->originals == Originals::kNone &&
         is_enough_to_train(corpus.rows + added);
}

void VectorStore::append(const MatrixView& vectors, const Progress& progress,
                         Cancellation& cancellation) {
  CorpusBuilder builder(Access::impl(corpus_), {.progress = progress, .total = vectors.rows},
                        cancellation);
  builder.append(vectors);
  corpus_ = builder.finish();
}

void VectorStore::append_copies(const VectorStore& source, std::span<const std::uint32_t> rows,
                                const Progress& progress, Cancellation& cancellation) {
  corpus_ = index::append_copies(corpus_, source.corpus_, rows, progress, cancellation);
}

void VectorStore::set_index(const IndexChoice& index, const CopyOptions& options) {
  corpus_ = corpus_.with_index(index, options);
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

std::uint32_t VectorStore::linked_rows() const noexcept {
  const VersionPtr version = Access::impl(corpus_).placement.version();
  return version->shards.size() == 1 ? version->shards.front().segment->graph.shape.rows : 0;
}

std::uint64_t VectorStore::file_bytes() const noexcept {
  const CorpusImpl& corpus = Access::impl(corpus_);
  const compute::RowFormat& format = corpus.format;
  std::uint64_t bytes = corpus.hnsw ? expected_graph_bytes(corpus.rows, *corpus.hnsw) : 0;
  bytes += corpus.rows * std::uint64_t{format.padded_bytes()};
  if (format.is_coded()) {
    bytes += corpus.rows * format.norm_bytes() + format.codebook->words.size() * sizeof(float);
    bytes += corpus.originals ? corpus.rows * corpus.originals->format.padded_bytes() : 0;
  }
  return bytes;
}

std::optional<std::uint32_t> VectorStore::save(store::FrameWriter& frames, const VectorStore* saved,
                                               const Bitmap* kept, const Progress& progress,
                                               Cancellation& cancellation) const {
  const bool has_new_settings = saved == nullptr || saved->settings() != settings();
  if (has_new_settings) {
    frames.add(store::FrameType::kSchema, store::encode_schema(settings()));
  }
  if (!has_dim_) {
    return std::nullopt;
  }
  save_rows(frames, Access::impl(corpus_),
            saved != nullptr ? &Access::impl(saved->corpus_) : nullptr, kept, progress,
            cancellation);
  if (kept != nullptr || (!has_new_settings && share_codebook(corpus_, saved->corpus_))) {
    return std::nullopt;
  }
  return save_graph(frames, cancellation);
}

std::uint32_t VectorStore::save_graph(store::FrameWriter& frames,
                                      Cancellation& cancellation) const {
  const compute::Graph graph = download_graph(Access::impl(corpus_), cancellation);
  write_graph(frames, graph);
  return graph.shape.rows;
}

std::optional<std::uint32_t> VectorStore::load(const store::Changes& changes,
                                               const Progress& progress,
                                               Cancellation& cancellation) {
  if (!has_dim_ || (!changes.is_whole() && !changes.has(store::FrameType::kRecords) &&
                    !changes.has(store::FrameType::kGraph))) {
    return std::nullopt;
  }
  const LoadedRows loaded = load_rows(changes, Access::impl(corpus_), progress, cancellation);
  corpus_ = loaded.corpus;
  return loaded.saved_graph_rows;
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
