#include "index/persistence.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/codebook_file.h"
#include "index/compression.h"
#include "index/graph_file.h"
#include "index/records.h"
#include "index/stored.h"
#include "runtime/statistics.h"
#include "store/database.h"

namespace nearfield::index {

using detail::Access;

store::Settings settings_of(const Corpus& corpus) {
  const compute::RowFormat& stored = Access::state(corpus).truest().format();
  return {.dim = static_cast<std::uint32_t>(corpus.dim()),
          .metric = corpus.metric(),
          .storage = corpus.storage(),
          .hnsw = corpus.hnsw(),
          .quantized = corpus.quantized(),
          .record_bytes = static_cast<std::uint32_t>(stored.is_coded() ? stored_bytes(stored) : 0)};
}

Corpus empty_corpus(const store::Settings& settings, const runtime::Siting& siting) {
  Cancellation never;
  // Subspaces wait for the true dimension.
  std::optional<Quantized> quantized =
      settings.dim > 0 ? settings.quantized : compression_settings(settings.storage, {});
  const compute::RowFormat format =
      format_for(settings.metric, settings.storage, quantized, std::max(settings.dim, 1U));
  return Maker::start(siting, format, settings.dim > 0 ? quantized : settings.quantized,
                      settings.hnsw, {}, never)
      ->finish();
}

bool share_codebook(const Corpus& one, const Corpus& other) noexcept {
  return Access::state(one).format().codebook == Access::state(other).format().codebook;
}

std::uint32_t linked_rows(const Corpus& corpus) noexcept {
  const auto arrangement = Access::state(corpus).arrangement();
  return arrangement->pieces.size() == 1 ? arrangement->pieces.front().snapshot->graph.shape.rows
                                         : 0;
}

void save_rows(store::Tables& tables, const Corpus& corpus,
               const std::function<store::RowTexts(std::uint32_t)>& texts, const Progress& progress,
               Cancellation& cancellation) {
  const std::uint32_t start = tables.header().rows;
  if (const compute::RowFormat& format = Access::state(corpus).format();
      format.is_coded() && start == 0) {
    write_codebook(tables, *format.codebook);
  }
  tables.add_rows(static_cast<std::uint32_t>(corpus.size()), texts,
                  [&](std::uint32_t first, std::uint32_t count, std::byte* out) {
                    copy_rows(Access::state(corpus).truest(), first, count, out, cancellation);
                    if (progress) {
                      progress("save", first + count - start, corpus.size() - start);
                    }
                  });
}

void save_graph(store::Tables& tables, const Corpus& corpus, Cancellation& cancellation) {
  write_graph(tables, graph_on_host(Access::state(corpus), cancellation));
}

bool has_damaged_graph(const store::Tables& tables, Cancellation& cancellation) {
  const std::optional<Hnsw>& settings = tables.header().settings.hnsw;
  return settings && tables.has_graph() &&
         read_graph(tables, *settings, cancellation).shape.rows == 0;
}

LoadedRows load_rows(const store::Tables& tables, const Corpus& base,
                     const std::function<void(store::RowTexts)>& take_texts,
                     const Progress& progress, Cancellation& cancellation) {
  const detail::CorpusState& state = Access::state(base);
  compute::RowFormat format = state.format();
  compute::RowFormat stored = format;
  if (const std::optional<Quantized> quantized = state.quantized()) {
    if (base.size() == 0 &&
        (tables.header().rows > 0 || tables.header().settings.record_bytes > 0)) {
      format.codebook = read_codebook(tables, format);
    }
    stored = keeps_originals(*quantized, format) ? originals_format(*quantized, format) : format;
    if (tables.header().settings.record_bytes != (stored.is_coded() ? stored_bytes(stored) : 0)) {
      tables.fail_as_damaged("its codebook does not agree with its header");
    }
  }
  const std::unique_ptr<Maker> maker = continue_with(
      state, format, {.progress = progress, .total = tables.header().rows - base.size()},
      cancellation);
  tables.read_rows(state.rows(), take_texts, [&](store::Tables::Bytes bytes, std::size_t count) {
    try {
      maker->append(stored_view(stored, bytes.data(), count));
    } catch (const Error& error) {
      if (error.row()) {
        tables.fail_as_damaged(error.what());
      }
      throw;
    }
  });
  std::uint32_t saved_graph_rows = 0;
  if (state.hnsw() && base.size() == 0 && state.siting().devices.size() == 1) {
    const compute::Graph graph = read_graph(tables, *state.hnsw(), cancellation);
    saved_graph_rows = graph.shape.rows;
    maker->offer_graph(graph, runtime::cpu_device());
  }
  tables.end_reading();
  return {maker->finish(), saved_graph_rows};
}

}  // namespace nearfield::index

namespace nearfield {

void Corpus::save(const std::filesystem::path& path, const CopyOptions& options) const {
  const runtime::Operation operation(runtime::Operation::kSave, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  index::validate_adopted(*state_->arrangement()->pieces.front().snapshot, options.stream,
                          cancellation);
  store::replace_database(path, index::settings_of(*this), cancellation,
                          [&](store::Tables& tables) {
                            std::string id;
                            const auto texts = [&](std::uint32_t row) {
                              id = std::to_string(row);
                              return store::RowTexts{id, "{}"};
                            };
                            index::save_rows(tables, *this, texts, options.progress, cancellation);
                            index::save_graph(tables, *this, cancellation);
                          });
}

Corpus Corpus::load(const std::filesystem::path& path, const LoadOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  runtime::Operation operation(runtime::Operation::kLoad, 0);
  const runtime::Siting siting = runtime::choose_devices(options.device);
  std::optional<Corpus> corpus;
  const auto read = [&](const store::Tables& tables) {
    const store::Header& header = tables.header();
    if (header.settings.dim == 0) {
      refuse(tables.name(), " is an empty collection, which has no dimension yet");
    }
    const Corpus empty = index::empty_corpus(header.settings, siting);
    const auto ignore = [](store::RowTexts /*texts*/) {};
    const Corpus base = header.deletions > 0 ? empty.with_index(Index::kFlat) : empty;
    const std::vector<std::uint32_t> deletions = tables.read_deletions(0);
    corpus = index::load_rows(tables, base, ignore, options.progress, cancellation).corpus;
    if (header.deletions > 0) {
      std::vector<bool> is_deleted(header.rows);
      for (const std::uint32_t row : deletions) {
        is_deleted[row] = true;
      }
      std::vector<std::uint32_t> kept;
      for (std::uint32_t row = 0; row < header.rows; ++row) {
        if (!is_deleted[row]) {
          kept.push_back(row);
        }
      }
      corpus = index::append_copies(empty, *corpus, kept, options.progress, cancellation);
    }
    operation.set_items(corpus->size());
  };
  index::again_if_lost([&] { store::read_database(path, cancellation, read); });
  return std::move(corpus).value();
}

}  // namespace nearfield
