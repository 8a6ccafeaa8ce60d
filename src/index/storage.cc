// What a corpus tells about its memory.
#include <algorithm>

#include "index/checks.h"
#include "index/compression.h"
#include "index/corpus_state.h"
#include "index/graph.h"
#include "index/layout.h"
#include "index/linking.h"
#include "index/stored.h"
#include "index/training.h"

namespace nearfield {
namespace {

std::size_t table_bytes(const compute::RowFormat& format, std::size_t rows) {
  const auto allocated = [&](std::size_t capacity) {
    return capacity > 0 ? compute::Allocator::rounded(index::extent_bytes(format, capacity)) : 0;
  };
  const std::size_t block_rows = index::most_block_rows(format);
  const std::size_t blocks = ceil_div(rows, block_rows);
  return rows / block_rows * allocated(block_rows) + allocated(rows % block_rows) +
         (blocks > 1 ? compute::Allocator::rounded(blocks * compute::kTableBytesPerBlock) : 0);
}

}  // namespace

std::vector<ShardView> Corpus::shards() const {
  if (quantized()) {
    refuse("shards needs f32 or f16 storage, but this corpus has ", to_string(storage()));
  }
  Cancellation never;
  const auto arrangement = state_->arrangement_for_use(never);
  if (!state_->siting().is_managed) {
    return index::shards_of(arrangement->pieces);
  }
  const bool is_in_use = runtime::Health(state_->siting().front()).is_in_use();
  std::vector<ShardView> views =
      index::shards_of(is_in_use ? arrangement->pieces : arrangement->nearest_to_host());
  // Spilling rows that are being viewed would free nothing.
  for (ShardView& view : views) {
    view.vectors.owner = view.norms.owner = arrangement;
  }
  return views;
}

CorpusMemory Corpus::memory() const {
  CorpusMemory memory;
  const auto count = [&](const index::Piece& piece) {
    const detail::Snapshot& snapshot = *piece.snapshot;
    (snapshot.device->location().is_host() ? memory.host : memory.device) += snapshot.bytes();
    for (const auto& [block, extent] : snapshot.stretches()) {
      memory.unused += index::extent_bytes(snapshot.format(), extent->capacity() - block.rows);
      memory.adopted += extent->is_adopted() ? block.vectors.size() : 0;
    }
  };
  for (const auto* state = state_.get(); state != nullptr; state = state->originals()) {
    const auto arrangement = state->arrangement();
    std::ranges::for_each(arrangement->pieces, count);
    std::ranges::for_each(arrangement->mirror, count);
  }
  return memory;
}

MemoryEstimate estimate_memory(std::size_t rows, std::size_t dim, const EstimateOptions& options) {
  std::optional<Quantized> quantized =
      index::compression_settings(options.storage, options.quantized);
  const compute::RowFormat format =
      index::format_for(Metric::kCosine, options.storage, quantized, dim);
  index::check_row_count(rows);
  MemoryEstimate estimate{.device = table_bytes(format, rows)};
  std::size_t scratch = std::min(index::kUploadBytes, rows * dim * sizeof(double));
  if (quantized) {
    const std::size_t codebook =
        compute::Allocator::rounded(format.code_view().book_words() * sizeof(std::uint32_t));
    estimate.device += codebook;
    if (quantized->originals != Originals::kNone || !index::is_enough_to_train(rows)) {
      (quantized->originals == Originals::kDevice ? estimate.device : estimate.host) +=
          table_bytes(index::originals_format(*quantized, format), rows);
    }
    // The rows as they came, as floats, and as they are worked on. The workspace grows in steps.
    scratch = 6 * std::min(index::kUploadBytes, rows * format.code_view().width * sizeof(double)) +
              codebook;
  }
  if (const std::optional<Hnsw> settings = index::graph_settings(options.index)) {
    estimate.device += index::expected_graph_bytes(rows, *settings);
    scratch = std::max(scratch, index::linking_scratch(rows, *settings));
  }
  estimate.peak = estimate.device + compute::Workspace::size_for(scratch);
  return estimate;
}

}  // namespace nearfield
