// What a corpus tells about its memory.
#include <algorithm>

#include "index/checks.h"
#include "index/corpus_state.h"
#include "index/graph.h"
#include "index/layout.h"
#include "index/linking.h"
#include "index/stored.h"

namespace nearfield {

std::vector<ShardView> Corpus::shards() const {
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
    for (const auto& [block, extent] : snapshot.stretches) {
      memory.unused += index::extent_bytes(snapshot.format(), extent->capacity() - block.rows);
      memory.adopted += extent->is_adopted() ? block.vectors.size() : 0;
    }
  };
  const auto arrangement = state_->arrangement();
  std::ranges::for_each(arrangement->pieces, count);
  std::ranges::for_each(arrangement->mirror, count);
  return memory;
}

MemoryEstimate estimate_memory(std::size_t rows, std::size_t dim, const EstimateOptions& options) {
  index::check_dim(dim);
  index::check_row_count(rows);
  const compute::RowFormat format{.storage = options.storage,
                                  .dim = static_cast<std::uint32_t>(dim)};
  const auto allocated = [&](std::size_t capacity) {
    return capacity > 0 ? compute::Allocator::rounded(index::extent_bytes(format, capacity)) : 0;
  };
  const std::size_t block_rows = index::most_block_rows(format);
  const std::size_t blocks = ceil_div(rows, block_rows);
  std::size_t device = rows / block_rows * allocated(block_rows) + allocated(rows % block_rows);
  if (blocks > 1) {
    device += compute::Allocator::rounded(blocks * compute::kTableBytesPerBlock);
  }
  std::size_t scratch = std::min(index::kUploadBytes, rows * dim * sizeof(double));
  if (const std::optional<Hnsw> settings = index::graph_settings(options.index)) {
    device += index::expected_graph_bytes(rows, *settings);
    scratch = std::max(scratch, index::linking_scratch(rows, *settings));
  }
  return {.device = device, .host = 0, .peak = device + compute::Workspace::size_for(scratch)};
}

}  // namespace nearfield
