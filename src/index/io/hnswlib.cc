#include "index/io/hnswlib.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "index/build/corpus_builder.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/linking.h"
#include "index/search/search.h"
#include "runtime/statistics.h"
#include "store/hnswlib_reader.h"
#include "store/hnswlib_writer.h"

namespace nearfield::index {
namespace {

static_assert(store::kNoElement == compute::kNoRow);

std::size_t vectors_per_step(std::size_t dim) { return kUploadBytes / (dim * sizeof(float)); }

/// First links any rows that the graph lacks, since the file has no place for unlinked ones.
compute::Graph whole_graph_on_host(const Segment& segment, const Hnsw& settings,
                                   const CopyOptions& options, Cancellation& cancellation) {
  compute::Graph graph = segment.graph;
  if (graph.shape.rows < segment.rows) {
    runtime::Call call(*segment.device, options.stream, cancellation);
    call.wait(segment.ready);
    graph = link_rows(call, *segment.table, graph, {}, settings, options.progress);
  }
  return move_graph(graph, *segment.device, runtime::cpu_device(), cancellation);
}

/// Allocates a graph on the host with the file's upper layers. Its base layer is yet to be read.
compute::Graph start_graph(const store::HnswlibReader& reader) {
  const store::HnswlibHeader& header = reader.header();
  compute::Graph graph =
      allocate_graph(runtime::cpu_device(), {.rows = static_cast<std::uint32_t>(header.count),
                                             .m = static_cast<std::uint32_t>(header.m),
                                             .upper_lists = reader.starts().back()});
  if (header.count > 0) {
    std::ranges::copy(reader.upper_lists(), graph.upper().host<std::uint32_t>());
    std::ranges::copy(reader.starts(), graph.starts().host<std::uint32_t>());
    graph.layers = graph.view().level(header.entry) + 1;
    graph.entries.fill(header.entry);
  }
  return graph;
}

/// Reads the base layer into `graph`, and the live elements into `builder`. Returns their labels.
std::vector<std::uint64_t> read_elements(store::HnswlibReader& reader,
                                         const compute::GraphView& graph, CorpusBuilder& builder) {
  const std::size_t dim = reader.dim();
  const std::size_t step = std::min<std::size_t>(vectors_per_step(dim), graph.rows);
  std::vector<float> vectors(step * dim);
  std::vector<std::uint64_t> labels;
  for (std::uint32_t element = 0; element < graph.rows;) {
    std::size_t count = 0;
    for (; element < graph.rows && count < step; ++element) {
      const auto [label, is_deleted] = reader.read_element(
          {graph.list(0, element), graph.degree(0)}, std::span(vectors).subspan(count * dim, dim));
      if (!is_deleted) {
        labels.push_back(label);
        ++count;
      }
    }
    try {
      builder.append(MatrixView::of(vectors.data(), count, dim));
    } catch (const Error& error) {
      if (!error.row()) {
        throw;
      }
      throw Error(ErrorCode::kStorageError,
                  concat("cannot load ", reader.path(), ": ", error.what()), error.row());
    }
  }
  return labels;
}

void check_hnswlib_has(Metric metric) {
  if (metric == Metric::kHamming) {
    refuse("hnswlib has no hamming metric, so its files cannot hold packed bits");
  }
}

}  // namespace

LabeledCorpus load_hnswlib(const std::filesystem::path& path, const HnswlibOptions& options,
                           Cancellation& cancellation) {
  check_hnswlib_has(options.metric);
  CorpusSettings settings = CorpusSettings::checked(options.metric, Storage::kF32, {}, options.dim);
  settings.devices = runtime::choose_devices(options.device);
  store::HnswlibReader reader(path, compute::kMostLayers, cancellation);
  if (reader.dim() != options.dim) {
    refuse("dim is ", options.dim, ", but ", path, " holds vectors of dimension ", reader.dim());
  }
  const store::HnswlibHeader& header = reader.header();
  settings.hnsw = {
      .m = header.m,
      .ef_construction = std::clamp<std::size_t>(header.ef_construction, 1, kMaxEfConstruction)};

  CorpusBuilder builder(std::move(settings), {.progress = options.progress, .total = header.count},
                        cancellation);
  const compute::Graph graph = start_graph(reader);
  std::vector<std::uint64_t> labels = read_elements(reader, graph.view(), builder);
  if (labels.size() == header.count) {
    builder.offer_graph({.graph = graph, .device = &runtime::cpu_device(), .is_foreign = true});
  }
  return {.corpus = builder.finish(), .labels = std::move(labels)};
}

void save_hnswlib(const CorpusImpl& corpus, const std::filesystem::path& path,
                  const CopyOptions& options) {
  check_hnswlib_has(corpus.format.metric);
  const std::optional<Hnsw>& settings = corpus.hnsw;
  if (!settings) {
    refuse("save_hnswlib needs a graph, but this corpus has a flat index; see with_index");
  }
  if (corpus.devices.devices.size() > 1) {
    refuse("save_hnswlib needs one graph, but this corpus has one on each of ",
           corpus.devices.name(), "; move it to one device with to()");
  }
  const std::size_t count = corpus.rows;
  const runtime::Operation operation(runtime::Operation::kSave, count);
  Cancellation cancellation(options.timeout, options.interrupt);
  const compute::Graph whole = corpus.placement.run({}, cancellation, [&](const auto& attempt) {
    return whole_graph_on_host(*attempt.shards.front().segment, *settings, options, cancellation);
  });
  const compute::GraphView graph = whole.view();
  store::HnswlibWriter writer(
      path, {.count = count,
             .dim = corpus.format.dim,
             .m = settings->m,
             .ef_construction = settings->ef_construction,
             .layers = graph.layers,
             .entry = graph.layers > 0 ? graph.entries[graph.layers - 1] : store::kNoElement});

  std::vector<std::uint32_t> rows;
  for (std::size_t first = 0; first < count; first += rows.size()) {
    cancellation.check();
    rows.resize(std::min(vectors_per_step(corpus.format.dim), count - first));
    std::iota(rows.begin(), rows.end(), static_cast<std::uint32_t>(first));
    // hnswlib's cosine is a dot product, and expects stored rows of unit length.
    const Array<float> vectors =
        gather(corpus.most_exact(), MatrixView::of(rows),
               {.normalize = corpus.format.metric == Metric::kCosine}, cancellation);
    for (const std::uint32_t row : rows) {
      writer.add_element({graph.list(0, row), graph.degree(0)}, vectors.row(row - first), row);
    }
    if (options.progress) {
      options.progress("save", first + rows.size(), count);
    }
  }
  for (std::uint32_t row = 0; row < graph.rows; ++row) {
    writer.add_upper_lists({graph.list(1, row), std::size_t{graph.level(row)} * graph.m});
  }
  writer.commit();
}

}  // namespace nearfield::index
