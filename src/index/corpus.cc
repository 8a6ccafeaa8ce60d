#include "nearfield/corpus.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "index/access.h"
#include "index/assembler.h"
#include "index/checks.h"
#include "index/dispatch.h"
#include "index/graph.h"
#include "index/outputs.h"
#include "index/row_set.h"
#include "index/serving.h"
#include "index/stored.h"
#include "runtime/statistics.h"

namespace nearfield {
namespace {

using detail::CorpusState;
using runtime::Operation;

index::Assembler start_corpus(const MatrixView& first_batch, std::size_t total,
                              const CorpusOptions& options, Cancellation& cancellation) {
  const compute::RowFormat format =
      index::checked_format(options.metric, options.storage, first_batch.cols);
  runtime::Siting siting = runtime::choose_devices(options.device, first_batch.location);
  return {std::move(siting),
          format,
          index::graph_settings(options.index),
          {.stream = options.stream, .progress = options.progress, .total = total},
          cancellation};
}

Corpus build(const MatrixView& vectors, const CorpusOptions& options) {
  const Operation operation(Operation::kBuild, vectors.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::again_if_lost([&] {
    index::Assembler assembler = start_corpus(vectors, vectors.rows, options, cancellation);
    assembler.append(vectors);
    return assembler.finish();
  });
}

bool has_adopted_rows(const index::Arrangement& arrangement) {
  return std::ranges::any_of(
      arrangement.pieces.front().snapshot->stretches,
      [](const index::Stretch& stretch) { return stretch.extent->is_adopted(); });
}

/// So that a failure of the source's GPU is told from one of the target's.
void append_through_host(index::Assembler& assembler, const CorpusState& source,
                         Cancellation& cancellation) {
  const compute::RowFormat& format = source.format();
  const std::size_t step =
      std::min<std::size_t>(source.rows(), runtime::kStepBytes / format.row_bytes());
  const compute::Buffer part =
      runtime::cpu_device().allocator().allocate(step * format.row_bytes());
  for (std::size_t first = 0; first < source.rows(); first += step) {
    const std::size_t count = std::min(step, source.rows() - first);
    index::copy_rows(source, first, count, part.host(), cancellation);
    assembler.append(
        MatrixView::of(part.host(), compute::dtype_for(format.storage), count, format.dim));
  }
}

Corpus copy_corpus(const CorpusState& source, runtime::Siting siting, const CopyOptions& options,
                   Cancellation& cancellation) {
  CorpusState::ArrangementPtr rows = source.arrangement_for_use(cancellation);
  const detail::Snapshot& first = *rows->pieces.front().snapshot;
  index::Assembler::Options assembling{.stream = options.stream, .progress = options.progress};
  if (rows->pieces.size() == 1 && siting.devices == std::vector{first.device}) {
    siting.is_managed = siting.is_managed && !has_adopted_rows(*rows);
    return index::Assembler(std::move(siting), rows, assembling, cancellation).finish();
  }
  assembling.total = source.rows();
  index::Assembler assembler(std::move(siting), source.format(), source.hnsw(), assembling,
                             cancellation);
  // Stored rows encode to themselves: f16 input is never scaled, and f32 is kept as it is.
  if (source.siting().is_managed || !index::is_open_to_callers(first.device->location())) {
    rows = nullptr;
    append_through_host(assembler, source, cancellation);
    assembler.offer_graph(index::graph_on_host(source, cancellation), runtime::cpu_device());
    return assembler.finish();
  }
  for (const ShardView& shard : index::shards_of(rows->pieces)) {
    assembler.append(shard.vectors);
  }
  if (rows->pieces.size() == 1) {
    assembler.offer_graph(first.graph, *first.device);
  }
  return assembler.finish();
}

}  // namespace

Corpus::Corpus(const MatrixView& vectors, const CorpusOptions& options)
    : Corpus(build(vectors, options)) {}

Corpus Corpus::from_batches(const BatchSource& next, const CorpusOptions& options) {
  Operation operation(Operation::kBuild, 0);
  Cancellation cancellation(options.timeout, options.interrupt);
  std::optional<MatrixView> batch = next ? next() : std::nullopt;
  if (!batch) {
    refuse("from_batches needs at least one batch, which may have no rows, to know the dimension");
  }
  index::Assembler assembler = start_corpus(*batch, 0, options, cancellation);
  while (batch) {
    cancellation.check();
    assembler.append(*batch);
    batch.reset();  // Never two batches at once.
    batch = next();
  }
  Corpus corpus = assembler.finish();
  operation.set_items(corpus.size());
  return corpus;
}

Corpus Corpus::adopt(std::span<const MatrixView> arrays, const AdoptOptions& options) {
  Operation operation(Operation::kBuild, 0);
  if (arrays.empty()) {
    refuse("adopt needs at least one array");
  }
  const MatrixView& first = arrays.front();
  const Storage storage = first.dtype == DType::kF16 ? Storage::kF16 : Storage::kF32;
  const compute::RowFormat format = index::checked_format(options.metric, storage, first.cols);
  Cancellation cancellation(options.timeout, options.interrupt);
  compute::Device& device = runtime::device_at(first.location);
  Operation::runs_on(device);
  index::Builder builder(device, format, nullptr, 0, {.stream = options.stream}, cancellation);
  for (const MatrixView& array : arrays) {
    builder.adopt(array, options.validate);
  }
  const index::SnapshotPtr snapshot = builder.finish({});
  operation.set_items(snapshot->rows());
  return CorpusState::make({{&device}, "it holds the adopted arrays"},
                           {.pieces = {{snapshot, index::RowMap(0, snapshot->rows())}}});
}

std::size_t Corpus::size() const noexcept { return state_->rows(); }
std::size_t Corpus::dim() const noexcept { return state_->format().dim; }
Metric Corpus::metric() const noexcept { return state_->format().metric; }
Storage Corpus::storage() const noexcept { return state_->format().storage; }
Index Corpus::index() const noexcept { return state_->hnsw() ? Index::kHnsw : Index::kFlat; }
std::optional<Hnsw> Corpus::hnsw() const noexcept { return state_->hnsw(); }
const std::string& Corpus::device() const noexcept { return state_->device_name(); }

Neighbors Corpus::search(const MatrixView& queries, std::size_t k,
                         const SearchOptions& options) const {
  return index::search(*state_, {.options = options, .queries = &queries}, k);
}

Neighbors Corpus::neighbors(std::size_t k, const std::optional<MatrixView>& rows,
                            const SearchOptions& options) const {
  return index::search(
      *state_, {.options = options, .queries = rows ? &*rows : nullptr, .own_rows = true}, k);
}

Matches Corpus::within(const MatrixView& queries, float threshold,
                       const SearchOptions& options) const {
  return index::within(*state_, queries, threshold, options);
}

Corpus Corpus::appended(const MatrixView& vectors, const CopyOptions& options) const {
  const Operation operation(Operation::kBuild, vectors.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::again_if_lost([&] {
    index::Assembler assembler(
        *state_, {.stream = options.stream, .progress = options.progress, .total = vectors.rows},
        cancellation);
    assembler.append(vectors);
    return assembler.finish();
  });
}

Corpus Corpus::with_index(const IndexChoice& index, const CopyOptions& options) const {
  const Operation operation(Operation::kBuild, size());
  const std::optional<Hnsw> settings = index::graph_settings(index);
  Cancellation cancellation(options.timeout, options.interrupt);
  if (settings && !hnsw()) {
    index::validate_adopted(*state_->arrangement()->pieces.front().snapshot, options.stream,
                            cancellation);
  }
  return index::again_if_lost([&] {
    index::Assembler assembler(*state_, {.stream = options.stream, .progress = options.progress},
                               cancellation);
    assembler.set_index(settings);
    return assembler.finish();
  });
}

Corpus Corpus::to(std::string_view device, const CopyOptions& options) const {
  const Operation operation(Operation::kBuild, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  const runtime::Siting& own = state_->siting();
  const runtime::Siting siting = runtime::choose_devices(device, own.front().location());
  if (siting.devices == own.devices && siting.is_managed == own.is_managed) {
    return *this;
  }
  return index::again_if_lost([&] { return copy_corpus(*state_, siting, options, cancellation); });
}

RowSet Corpus::row_set() const {
  const auto make_on = [&](compute::Device& device) {
    return detail::Access::make<RowSet>(
        std::make_shared<detail::RowSetState>(device, state_->rows()));
  };
  return index::on_front_or_cpu(state_->siting(), make_on);
}

}  // namespace nearfield
