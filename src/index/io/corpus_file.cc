#include "index/io/corpus_file.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "index/arrays/access.h"
#include "index/filter/bitmap.h"
#include "index/io/codebook_file.h"
#include "index/io/copying.h"
#include "index/io/graph_file.h"
#include "index/segment/packing.h"

namespace nearfield::index {
namespace {

/// As store::Settings::code_bytes.
std::uint32_t code_bytes_of(const compute::RowFormat& stored) {
  return static_cast<std::uint32_t>(stored.is_coded() ? packed_bytes(stored) : 0);
}

}  // namespace

using detail::Access;

store::Settings file_settings(const CorpusImpl& corpus) {
  return {.dim = corpus.format.dim,
          .metric = corpus.format.metric,
          .storage = corpus.format.storage,
          .hnsw = corpus.hnsw,
          .quantized = corpus.quantized,
          .code_bytes = code_bytes_of(corpus.most_exact().format)};
}

Corpus empty_corpus(const store::Settings& settings, const runtime::DeviceChoice& devices) {
  // Without a dimension, the number of subspaces can be neither checked nor filled in yet.
  const bool has_dim = settings.dim > 0;
  CorpusSettings own = CorpusSettings::checked(settings.metric, settings.storage,
                                               has_dim ? settings.quantized : std::nullopt,
                                               has_dim ? settings.dim : 1);
  own.quantized = has_dim ? own.quantized : settings.quantized;
  own.hnsw = settings.hnsw;
  own.place_on(devices);
  Cancellation never;
  return CorpusBuilder(std::move(own), {}, never).finish();
}

bool share_codebook(const Corpus& one, const Corpus& other) noexcept {
  return Access::impl(one).format.codebook == Access::impl(other).format.codebook;
}

void save_rows(store::Tables& tables, const CorpusImpl& corpus,
               const std::function<store::RowTexts(std::uint32_t)>& texts, const Progress& progress,
               Cancellation& cancellation) {
  const std::uint32_t start = tables.header().rows;
  if (corpus.format.is_coded() && start == 0) {
    write_codebook(tables, *corpus.format.codebook);
  }
  tables.add_rows(corpus.rows, texts,
                  [&](std::uint32_t first, std::uint32_t count, std::byte* out) {
                    download_rows(corpus.most_exact(), first, count, out, cancellation);
                    if (progress) {
                      progress("save", first + count - start, corpus.rows - start);
                    }
                  });
}

LoadedRows load_rows(const store::Tables& tables, const CorpusImpl& base,
                     const std::function<void(store::RowTexts)>& take_texts,
                     const Progress& progress, Cancellation& cancellation) {
  const store::Header& header = tables.header();
  CorpusSettings settings = base.settings();
  if (base.quantized && base.rows == 0 && (header.rows > 0 || header.settings.code_bytes > 0)) {
    settings.format.codebook = read_codebook(tables, settings.format);
  }
  const compute::RowFormat stored =
      settings.keeps_originals() ? settings.for_originals().format : settings.format;
  if (base.quantized && header.settings.code_bytes != code_bytes_of(stored)) {
    tables.fail_as_damaged("its codebook does not agree with its header");
  }
  CorpusBuilder builder =
      continue_with(base, settings.format, {.progress = progress, .total = header.rows - base.rows},
                    cancellation);
  tables.read_rows(base.rows, take_texts, [&](store::Tables::Bytes bytes, std::size_t count) {
    try {
      builder.append(packed_view(stored, bytes.data(), count));
    } catch (const Error& error) {
      if (error.row()) {
        tables.fail_as_damaged(error.what());
      }
      throw;
    }
  });
  std::uint32_t saved_graph_rows = 0;
  if (base.hnsw && base.rows == 0 && base.devices.devices.size() == 1) {
    const compute::Graph graph = read_graph(tables, *base.hnsw, cancellation);
    saved_graph_rows = graph.shape.rows;
    builder.offer_graph({graph, &runtime::cpu_device()});
  }
  tables.end_reading();
  return {builder.finish(), saved_graph_rows};
}

Corpus load_corpus(const store::Tables& tables, const runtime::DeviceChoice& devices,
                   const Progress& progress, Cancellation& cancellation) {
  const store::Header& header = tables.header();
  if (header.settings.dim == 0) {
    refuse(tables.name(), " is an empty collection, which has no dimension yet");
  }
  const Corpus empty = empty_corpus(header.settings, devices);
  // The saved graph has the deleted rows in it, so with any of those it is of no use.
  const Corpus base = header.deletions > 0 ? empty.with_index(Index::kFlat) : empty;
  const std::vector<std::uint32_t> tombstones = tables.read_deletions(0);
  const auto ignore = [](store::RowTexts /*texts*/) {};
  Corpus all = load_rows(tables, Access::impl(base), ignore, progress, cancellation).corpus;
  if (header.deletions == 0) {
    return all;
  }
  Bitmap live(header.rows, true);
  live.erase(tombstones);
  return append_copies(empty, all, live.list(), progress, cancellation);
}

}  // namespace nearfield::index
