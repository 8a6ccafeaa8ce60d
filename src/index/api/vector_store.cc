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

bool VectorStore::has_damaged_graph(const store::Tables& tables, Cancellation& cancellation) {
  const std::optional<Hnsw>& hnsw = tables.header().settings.hnsw;
  return hnsw && tables.has_graph() && read_graph(tables, *hnsw, cancellation).shape.rows == 0;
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

bool VectorStore::continues(const VectorStore& earlier) const noexcept {
  return share_codebook(corpus_, earlier.corpus_);
}

std::uint32_t VectorStore::linked_rows() const noexcept {
  const VersionPtr version = Access::impl(corpus_).placement.version();
  return version->shards.size() == 1 ? version->shards.front().segment->graph.shape.rows : 0;
}

void VectorStore::save_rows(store::Tables& tables,
                            const std::function<store::RowTexts(std::uint32_t)>& texts,
                            const Progress& progress, Cancellation& cancellation) const {
  tables.set_settings(settings());
  index::save_rows(tables, Access::impl(corpus_), texts, progress, cancellation);
}

void VectorStore::save_graph(store::Tables& tables, Cancellation& cancellation) const {
  write_graph(tables, download_graph(Access::impl(corpus_), cancellation));
}

std::uint32_t VectorStore::load_rows(const store::Tables& tables,
                                     const std::function<void(store::RowTexts)>& take_texts,
                                     const Progress& progress, Cancellation& cancellation) {
  const LoadedRows loaded =
      index::load_rows(tables, Access::impl(corpus_), take_texts, progress, cancellation);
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
