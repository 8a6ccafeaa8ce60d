#include "index/persistence.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/elements.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/codebook_file.h"
#include "index/compression.h"
#include "index/graph.h"
#include "index/records.h"
#include "index/stored.h"
#include "runtime/statistics.h"
#include "store/database.h"

namespace nearfield::index {
namespace {

using detail::Access;

struct GraphDescription {
  std::uint32_t rows;
  std::uint32_t m;
  std::uint32_t upper_lists;
  std::uint32_t layers;
  std::array<std::uint32_t, 16> entries;
};

/// Other rows of its layer, each once, and then only padding.
bool has_sound_list(const compute::GraphView& graph, std::uint32_t layer, std::uint32_t row) {
  const std::span list(graph.list(layer, row), graph.degree(layer));
  const auto padding = std::ranges::find(list, compute::kNoRow);
  const auto is_sound = [&](std::uint32_t other) {
    return other < graph.rows && other != row && (layer == 0 || graph.level(other) >= layer) &&
           std::count(list.begin(), padding, other) == 1;
  };
  return std::all_of(list.begin(), padding, is_sound) &&
         std::count(padding, list.end(), compute::kNoRow) == list.end() - padding;
}

bool has_sound_lists(const compute::GraphView& graph, std::uint32_t row) {
  bool is_sound = graph.level(row) < graph.layers;
  for (std::uint32_t layer = 0; is_sound && layer <= graph.level(row); ++layer) {
    is_sound = has_sound_list(graph, layer, row);
  }
  return is_sound;
}

/// From the base's entry. It sweeps the rows in their order, which reads the lists front to back,
/// and stacks only those that it reaches after it has passed them.
bool reaches_every_row(const compute::GraphView& graph, Cancellation& cancellation) {
  constexpr std::size_t kRowsPerCheck = std::size_t{1} << 14;
  std::vector<bool> is_reached(graph.rows);
  std::vector<std::uint32_t> due;
  std::size_t followed = 0;
  is_reached[graph.entries[0]] = true;
  for (std::uint32_t swept = 0; swept < graph.rows; ++swept) {
    due.assign(is_reached[swept] ? 1 : 0, swept);
    while (!due.empty()) {
      const std::span list(graph.list(0, due.back()), graph.degree(0));
      due.pop_back();
      for (const std::uint32_t other : list) {
        if (other != compute::kNoRow && !is_reached[other]) {
          is_reached[other] = true;
          due.insert(due.end(), other < swept ? 1 : 0, other);
        }
      }
      if (++followed % kRowsPerCheck == 0) {
        cancellation.check();
      }
    }
  }
  return followed == graph.rows;
}

/// Whether it is all that compute::Graph promises. A checksum cannot vouch for a file's maker.
bool can_be_walked(const compute::Graph& whole, Cancellation& cancellation) {
  const compute::GraphView graph = whole.view();
  const std::span starts(graph.starts, std::size_t{graph.rows} + 1);
  if (starts.back() != whole.shape.upper_lists || !std::ranges::is_sorted(starts)) {
    return false;
  }
  for (std::uint32_t layer = 0; layer < graph.layers; ++layer) {
    if (graph.entries[layer] >= graph.rows || graph.level(graph.entries[layer]) < layer) {
      return false;
    }
  }
  constexpr std::size_t kRowsPerTask = std::size_t{1} << 14;
  std::atomic<bool> is_sound = true;
  parallel_for(ceil_div<std::size_t>(graph.rows, kRowsPerTask), thread_count(), cancellation,
               [&](std::size_t task, std::size_t /*worker*/) {
                 const std::size_t end =
                     std::min<std::size_t>((task + 1) * kRowsPerTask, graph.rows);
                 for (std::size_t row = task * kRowsPerTask; row < end; ++row) {
                   if (!has_sound_lists(graph, static_cast<std::uint32_t>(row))) {
                     is_sound = false;
                   }
                 }
               });
  return is_sound && reaches_every_row(graph, cancellation);
}

/// On the host. It has no rows if the tables have no sound one.
compute::Graph read_graph(const store::Tables& tables, const Hnsw& settings,
                          Cancellation& cancellation) {
  compute::Graph graph;
  const bool is_whole = tables.read_graph([&](store::Tables::Bytes bytes) -> std::span<std::byte> {
    const auto [rows, m, upper_lists, layers, entries] =
        bytes.size() == sizeof(GraphDescription) ? load_element<GraphDescription>(bytes.data())
                                                 : GraphDescription{};
    const compute::GraphShape shape{rows, m, upper_lists};
    if (rows == 0 || rows > tables.header().rows || m != settings.m || layers > entries.size() ||
        !tables.could_hold(shape.bytes())) {
      return {};
    }
    graph = allocate_graph(runtime::cpu_device(), shape);
    graph.layers = layers;
    graph.entries = entries;
    return {graph.memory.host(), graph.shape.bytes()};
  });
  return is_whole && can_be_walked(graph, cancellation) ? graph : compute::Graph{};
}

}  // namespace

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
  const compute::Graph graph = graph_on_host(Access::state(corpus), cancellation);
  const GraphDescription description{graph.shape.rows, graph.shape.m, graph.shape.upper_lists,
                                     graph.layers, graph.entries};
  tables.write_graph(std::as_bytes(std::span(&description, 1)),
                     {graph.memory.host(), graph.memory ? graph.shape.bytes() : 0});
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
