#include "nearfield/corpus.h"

#include <memory>
#include <utility>

#include "base/errors.h"
#include "index/access.h"
#include "index/compression.h"
#include "index/dispatch.h"
#include "index/graph.h"
#include "index/maker.h"
#include "index/row_set.h"
#include "index/serving.h"
#include "runtime/statistics.h"

namespace nearfield {
namespace {

using detail::CorpusState;
using runtime::Operation;

std::unique_ptr<index::Maker> start_corpus(const MatrixView& first_batch, std::size_t total,
                                           const CorpusOptions& options,
                                           Cancellation& cancellation) {
  std::optional<Quantized> quantized =
      index::compression_settings(options.storage, options.quantized);
  const compute::RowFormat format =
      index::format_for(options.metric, options.storage, quantized, first_batch.cols);
  runtime::Siting siting = runtime::choose_devices(options.device, first_batch.location);
  return index::Maker::start(
      std::move(siting), format, quantized, index::graph_settings(options.index),
      {.stream = options.stream, .progress = options.progress, .total = total}, cancellation);
}

Corpus build(const MatrixView& vectors, const CorpusOptions& options) {
  const Operation operation(Operation::kBuild, vectors.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::again_if_lost([&] {
    const auto maker = start_corpus(vectors, vectors.rows, options, cancellation);
    maker->append(vectors);
    return maker->finish();
  });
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
  const auto maker = start_corpus(*batch, 0, options, cancellation);
  while (batch) {
    cancellation.check();
    maker->append(*batch);
    batch.reset();  // Never two batches at once.
    batch = next();
  }
  Corpus corpus = maker->finish();
  operation.set_items(corpus.size());
  return corpus;
}

std::size_t Corpus::size() const noexcept { return state_->rows(); }
std::size_t Corpus::dim() const noexcept { return state_->format().dim; }
Metric Corpus::metric() const noexcept { return state_->format().metric; }
Storage Corpus::storage() const noexcept { return state_->format().storage; }
std::optional<Quantized> Corpus::quantized() const noexcept { return state_->quantized(); }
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
    const auto maker = index::Maker::after(
        *state_, {.stream = options.stream, .progress = options.progress, .total = vectors.rows},
        cancellation);
    maker->append(vectors);
    return maker->finish();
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
    const auto maker = index::Maker::after(
        *state_, {.stream = options.stream, .progress = options.progress}, cancellation);
    maker->set_index(settings);
    return maker->finish();
  });
}

RowSet Corpus::row_set() const {
  const auto make_on = [&](compute::Device& device) {
    return detail::Access::make<RowSet>(
        std::make_shared<detail::RowSetState>(device, state_->rows()));
  };
  return index::on_front_or_cpu(state_->siting(), make_on);
}

}  // namespace nearfield
