// Exchanges corpora with hnswlib.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/errors.h"
#include "index/assembler.h"
#include "index/checks.h"
#include "index/gather.h"
#include "index/graph.h"
#include "index/layout.h"
#include "index/linking.h"
#include "index/serving.h"
#include "nearfield/corpus.h"
#include "runtime/statistics.h"
#include "store/hnswlib_reader.h"
#include "store/hnswlib_writer.h"

namespace nearfield {
namespace {

static_assert(store::kNoElement == compute::kNoRow);

std::size_t rows_per_step(std::size_t dim) { return index::kUploadBytes / (dim * sizeof(float)); }

/// The file has no place for rows that wait to be linked.
compute::Graph whole_graph_on_host(const detail::Snapshot& snapshot, const Hnsw& settings,
                                   const CopyOptions& options, Cancellation& cancellation) {
  compute::Graph graph = snapshot.graph;
  if (graph.shape.rows < snapshot.rows()) {
    runtime::Call call(*snapshot.device, options.stream, cancellation);
    call.wait(snapshot.ready);
    graph = index::link_rows(call, *snapshot.table, graph, settings, options.progress);
  }
  return index::move_graph(graph, *snapshot.device, runtime::cpu_device(), cancellation);
}

/// A graph on the host with the file's upper layers, and a base that is yet to be read.
compute::Graph start_graph(const store::HnswlibReader& reader) {
  const store::HnswlibHeader& header = reader.header();
  compute::Graph graph = index::allocate_graph(runtime::cpu_device(),
                                               {.rows = static_cast<std::uint32_t>(header.count),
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

/// Gives `graph` its base, and `assembler` the elements that are not deleted. Returns their labels.
std::vector<std::uint64_t> read_elements(store::HnswlibReader& reader,
                                         const compute::GraphView& graph,
                                         index::Assembler& assembler) {
  const std::size_t dim = reader.dim();
  const std::size_t step = std::min<std::size_t>(rows_per_step(dim), graph.rows);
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
      assembler.append(MatrixView::of(vectors.data(), count, dim));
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

LabeledCorpus read_index(const std::filesystem::path& path, const HnswlibOptions& options,
                         Cancellation& cancellation) {
  const compute::RowFormat format =
      index::checked_format(options.metric, Storage::kF32, options.dim);
  const runtime::Siting siting = runtime::choose_devices(options.device);
  store::HnswlibReader reader(path, compute::kMostLayers, cancellation);
  if (reader.dim() != options.dim) {
    refuse("dim is ", options.dim, ", but ", path, " holds vectors of dimension ", reader.dim());
  }
  const store::HnswlibHeader& header = reader.header();
  const Hnsw settings{
      .m = header.m,
      .ef_construction = std::clamp<std::size_t>(header.ef_construction, 1, kMaxEfConstruction)};

  index::Assembler assembler(siting, format, settings,
                             {.progress = options.progress, .total = header.count}, cancellation);
  const compute::Graph graph = start_graph(reader);
  std::vector<std::uint64_t> labels = read_elements(reader, graph.view(), assembler);
  if (labels.size() == header.count) {
    assembler.offer_foreign_graph(graph, runtime::cpu_device());
  }
  return {.corpus = assembler.finish(), .labels = std::move(labels)};
}

}  // namespace

void Corpus::save_hnswlib(const std::filesystem::path& path, const CopyOptions& options) const {
  const std::optional<Hnsw> settings = hnsw();
  if (!settings) {
    refuse("save_hnswlib needs a graph, but this corpus has a flat index; see with_index");
  }
  if (const runtime::Siting& siting = state_->siting(); siting.devices.size() > 1) {
    refuse("save_hnswlib needs one graph, but this corpus has one on each of ", siting.name(),
           "; move it to one device with to");
  }
  const runtime::Operation operation(runtime::Operation::kSave, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  const compute::Graph whole =
      index::serve(*state_, {}, cancellation, [&](const index::Venue& venue) {
        return whole_graph_on_host(*venue.pieces.front().snapshot, *settings, options,
                                   cancellation);
      });
  const compute::GraphView graph = whole.view();
  store::HnswlibWriter writer(
      path, {.count = size(),
             .dim = dim(),
             .m = settings->m,
             .ef_construction = settings->ef_construction,
             .layers = graph.layers,
             .entry = graph.layers > 0 ? graph.entries[graph.layers - 1] : store::kNoElement});

  std::vector<std::uint32_t> rows;
  for (std::size_t first = 0; first < size(); first += rows.size()) {
    cancellation.check();
    rows.resize(std::min(rows_per_step(dim()), size() - first));
    std::iota(rows.begin(), rows.end(), static_cast<std::uint32_t>(first));
    // Under cosine, hnswlib takes the products of rows that it has scaled itself.
    const Array<float> vectors =
        index::gather(state_->truest(), MatrixView::of(rows),
                      {.normalize = metric() == Metric::kCosine}, cancellation);
    for (const std::uint32_t row : rows) {
      writer.add_element({graph.list(0, row), graph.degree(0)}, vectors.row(row - first), row);
    }
    if (options.progress) {
      options.progress("save", first + rows.size(), size());
    }
  }
  for (std::uint32_t row = 0; row < graph.rows; ++row) {
    writer.add_upper_lists({graph.list(1, row), std::size_t{graph.level(row)} * graph.m});
  }
  writer.commit();
}

LabeledCorpus Corpus::load_hnswlib(const std::filesystem::path& path,
                                   const HnswlibOptions& options) {
  runtime::Operation operation(runtime::Operation::kLoad, 0);
  Cancellation cancellation(options.timeout, options.interrupt);
  LabeledCorpus loaded =
      index::again_if_lost([&] { return read_index(path, options, cancellation); });
  operation.set_items(loaded.labels.size());
  return loaded;
}

}  // namespace nearfield
