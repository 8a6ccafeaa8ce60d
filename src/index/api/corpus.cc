#include "nearfield/corpus.h"

#include <memory>
#include <utility>

#include "index/build/adoption.h"
#include "index/build/corpus_builder.h"
#include "index/build/memory.h"
#include "index/filter/row_set.h"
#include "index/hnsw/graph.h"
#include "index/io/copying.h"
#include "index/io/corpus_file.h"
#include "index/io/hnswlib.h"
#include "index/search/search.h"
#include "runtime/statistics.h"
#include "store/database.h"
#include "store/saving.h"

namespace nearfield {
namespace {

using index::CorpusBuilder;
using index::CorpusSettings;
using runtime::Operation;

CorpusBuilder start_corpus(const MatrixView& first_batch, std::size_t total,
                           const CorpusOptions& options, Cancellation& cancellation) {
  CorpusSettings settings = CorpusSettings::checked(
      options.metric, options.storage, options.quantized,
      first_batch.cols * compute::dims_per_element(options.metric), options.sketch);
  runtime::DeviceChoice devices = runtime::choose_devices(options.device, first_batch.location);
  settings.hnsw = index::graph_settings(options.index);
  settings.place_on(std::move(devices));
  return {std::move(settings),
          {.stream = options.stream, .progress = options.progress, .total = total},
          cancellation};
}

Corpus build(const MatrixView& vectors, const CorpusOptions& options) {
  const Operation operation(Operation::kBuild, vectors.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::retry_if_lost([&] {
    CorpusBuilder builder = start_corpus(vectors, vectors.rows, options, cancellation);
    builder.append(vectors);
    return builder.finish();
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
  CorpusBuilder builder = start_corpus(*batch, 0, options, cancellation);
  while (batch) {
    cancellation.check();
    builder.append(*batch);
    batch.reset();  // Never hold two batches at once.
    batch = next();
  }
  Corpus corpus = builder.finish();
  operation.set_items(corpus.size());
  return corpus;
}

Corpus Corpus::adopt(std::span<const MatrixView> arrays, const AdoptOptions& options) {
  Operation operation(Operation::kBuild, 0);
  Cancellation cancellation(options.timeout, options.interrupt);
  Corpus corpus = index::adopt(arrays, options, cancellation);
  operation.set_items(corpus.size());
  return corpus;
}

Corpus Corpus::load(const std::filesystem::path& path, const LoadOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  Operation operation(Operation::kLoad, 0);
  const runtime::DeviceChoice devices = runtime::choose_devices(options.device);
  std::optional<Corpus> corpus;
  store::Database file(path, store::Database::Role::kReader, options.mmap);
  index::retry_if_lost([&] {
    file.catch_up(cancellation, [&](const store::Changes& changes) {
      corpus = index::load_corpus(changes, devices, options.sketch, options.progress, cancellation);
    });
  });
  operation.set_items(corpus->size());
  return *std::move(corpus);
}

void Corpus::save(const std::filesystem::path& path, const CopyOptions& options) const {
  const Operation operation(Operation::kSave, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  index::validate_adopted(*impl_, options.stream, cancellation);
  store::save_file(path, store::Saving::kSave, nullptr, cancellation, [&](store::Draft& draft) {
    draft.append(cancellation, [&](store::FrameWriter& frames) {
      index::save_corpus(frames, *impl_, options.progress, cancellation);
    });
  });
}

LabeledCorpus Corpus::load_hnswlib(const std::filesystem::path& path,
                                   const HnswlibOptions& options) {
  Operation operation(Operation::kLoad, 0);
  Cancellation cancellation(options.timeout, options.interrupt);
  LabeledCorpus loaded =
      index::retry_if_lost([&] { return index::load_hnswlib(path, options, cancellation); });
  operation.set_items(loaded.labels.size());
  return loaded;
}

void Corpus::save_hnswlib(const std::filesystem::path& path, const CopyOptions& options) const {
  index::save_hnswlib(*impl_, path, options);
}

std::size_t Corpus::size() const noexcept { return impl_->rows; }
std::size_t Corpus::dim() const noexcept { return impl_->format.public_dim(); }
std::size_t Corpus::cols() const noexcept { return impl_->format.dim; }
Metric Corpus::metric() const noexcept { return impl_->format.metric; }
Storage Corpus::storage() const noexcept { return impl_->format.storage; }
std::optional<Quantized> Corpus::quantized() const noexcept { return impl_->quantized; }
Index Corpus::index() const noexcept { return impl_->hnsw ? Index::kHnsw : Index::kFlat; }
std::optional<Hnsw> Corpus::hnsw() const noexcept { return impl_->hnsw; }
std::optional<bool> Corpus::sketch() const noexcept { return impl_->format.sketch; }
const std::string& Corpus::device() const noexcept { return impl_->placement.device_name(); }
CorpusMemory Corpus::memory() const { return index::memory_of(*impl_); }

Neighbors Corpus::search(const MatrixView& queries, std::size_t k,
                         const SearchOptions& options) const {
  return index::search(*impl_, {.options = options, .input = &queries}, k);
}

Neighbors Corpus::neighbors(std::size_t k, const std::optional<MatrixView>& rows,
                            const SearchOptions& options) const {
  return index::search(*impl_,
                       {.options = options, .input = rows ? &*rows : nullptr, .own_rows = true}, k);
}

double Corpus::recall(const std::optional<MatrixView>& queries, std::size_t k,
                      const SearchOptions& options) const {
  return index::recall(*impl_, queries, k, options);
}

Matches Corpus::within(const MatrixView& queries, float threshold,
                       const SearchOptions& options) const {
  const Operation operation(Operation::kWithin, queries.rows);
  return index::within(impl_->most_exact(), queries, threshold, options);
}

Array<float> Corpus::scores(const MatrixView& queries, const ScoresOptions& options) const {
  const Operation operation(Operation::kScores, queries.rows);
  return index::scores(impl_->most_exact(), queries, options);
}

Array<float> Corpus::gather(const MatrixView& rows, const GatherOptions& options) const {
  const Operation operation(Operation::kGather, rows.rows * rows.cols);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::gather(impl_->most_exact(), rows, options, cancellation);
}

Array<std::uint8_t> Corpus::gather_bits(const MatrixView& rows,
                                        const GatherOptions& options) const {
  const Operation operation(Operation::kGather, rows.rows * rows.cols);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::gather_bits(*impl_, rows, options, cancellation);
}

Corpus Corpus::appended(const MatrixView& vectors, const CopyOptions& options) const {
  const Operation operation(Operation::kBuild, vectors.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::retry_if_lost([&] {
    CorpusBuilder builder(
        *impl_, {.stream = options.stream, .progress = options.progress, .total = vectors.rows},
        cancellation);
    builder.append(vectors);
    return builder.finish();
  });
}

Corpus Corpus::with_index(const IndexChoice& index, const CopyOptions& options) const {
  const Operation operation(Operation::kBuild, size());
  const std::optional<Hnsw> settings = index::graph_settings(index);
  Cancellation cancellation(options.timeout, options.interrupt);
  if (settings && !hnsw()) {
    index::validate_adopted(*impl_, options.stream, cancellation);
  }
  return index::retry_if_lost([&] {
    CorpusBuilder builder(*impl_, {.stream = options.stream, .progress = options.progress},
                          cancellation);
    builder.set_index(settings);
    return builder.finish();
  });
}

Corpus Corpus::to(std::string_view device, const CopyOptions& options) const {
  const Operation operation(Operation::kBuild, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  const runtime::DeviceChoice& own = impl_->devices;
  CorpusSettings settings = impl_->settings();
  settings.place_on(runtime::choose_devices(device, own.front().location()));
  if (settings.devices.devices == own.devices && settings.devices.is_auto_gpu == own.is_auto_gpu) {
    return *this;
  }
  return index::retry_if_lost(
      [&] { return index::copy_corpus(*impl_, settings, options, cancellation); });
}

RowSet Corpus::row_set() const {
  return index::on_gpu_or_cpu(impl_->devices, [&](compute::Device& device) {
    return detail::Access::make<RowSet>(std::make_shared<detail::RowSetImpl>(device, impl_->rows));
  });
}

std::vector<ShardView> Corpus::shards() const {
  if (impl_->format.is_coded()) {
    refuse("shards needs f32 or f16 storage, but this corpus has ", to_string(storage()));
  }
  Cancellation never;
  const index::VersionPtr version = impl_->placement.version_for_use(never);
  if (!impl_->devices.is_auto_gpu) {
    return index::view_rows_for_caller(version->shards);
  }
  const bool is_in_use = runtime::Health(impl_->devices.front()).is_in_use();
  std::vector<ShardView> views =
      index::view_rows_for_caller(is_in_use ? version->shards : version->nearest_to_host());
  // The views hold the version, which keeps it from being spilled: that would free nothing.
  for (ShardView& view : views) {
    view.vectors.owner = view.norms.owner = version;
  }
  return views;
}

}  // namespace nearfield
