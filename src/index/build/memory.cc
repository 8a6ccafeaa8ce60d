#include "index/build/memory.h"

#include <algorithm>

#include "index/arrays/checks.h"
#include "index/hnsw/calibration.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/linking.h"
#include "index/quantize/training.h"

namespace nearfield::index {
namespace {

/// What rows that are stored in one go take, as the allocator rounds it.
std::size_t table_bytes(const compute::RowFormat& format, std::size_t rows) {
  const bool is_sketched = wants_sketch(format, rows);
  const auto allocated = [&](std::size_t capacity) -> std::size_t {
    if (capacity == 0) {
      return 0;
    }
    return compute::Allocator::rounded(block_bytes(format, capacity)) +
           (is_sketched ? compute::Allocator::rounded(sketch_bytes(format, capacity)) : 0);
  };
  const std::size_t block_rows = most_block_rows(format);
  const std::size_t blocks = ceil_div(rows, block_rows);
  return rows / block_rows * allocated(block_rows) + allocated(rows % block_rows) +
         (blocks > 1 ? compute::Allocator::rounded(blocks * compute::kTableBytesPerBlock) : 0);
}

}  // namespace

std::size_t shard_bytes(const CorpusSettings& settings, std::size_t rows) {
  return block_bytes(settings.format, rows) +
         (settings.hnsw ? expected_graph_bytes(rows, *settings.hnsw) : 0);
}

void check_budget(const CorpusSettings& settings, std::size_t rows) {
  const std::vector<compute::Device*>& devices = settings.devices.devices;
  const std::size_t each = shard_bytes(settings, rows / devices.size());
  for (compute::Device* device : devices) {
    const std::size_t limit = device->allocator().budget().limit();
    const std::size_t bytes = each * std::ranges::count(devices, device);
    if (bytes > 0 && limit != compute::kNoLimit && !runtime::make_room(*device, bytes)) {
      fail(ErrorCode::kOutOfMemory, "the corpus needs ", bytes, " bytes on ", device->id(),
           ", but ", device->allocator().available(), " are available with a memory_limit of ",
           limit, R"(; under device="auto" the host would hold the rest)");
    }
  }
}

CorpusMemory memory_of(const CorpusImpl& corpus) {
  CorpusMemory memory = corpus.originals ? memory_of(*corpus.originals) : CorpusMemory{};
  const auto count = [&](const Shard& shard) {
    const Segment& segment = *shard.segment;
    (segment.device->location().is_host() ? memory.host : memory.device) += segment.bytes();
    memory.sketch += segment.sketch_bytes();
    for (const Block& block : segment.blocks) {
      memory.unused += block_bytes(segment.format, block.capacity() - block.rows());
      memory.adopted += block.is_adopted() ? block.view().vectors.size() : 0;
    }
  };
  const VersionPtr version = corpus.placement.version();
  std::ranges::for_each(version->shards, count);
  std::ranges::for_each(version->mirror, count);
  return memory;
}

}  // namespace nearfield::index

namespace nearfield {

MemoryEstimate estimate_memory(std::size_t rows, std::size_t dim, const EstimateOptions& options) {
  const auto settings = index::CorpusSettings::checked(options.metric, options.storage,
                                                       options.quantized, dim, options.sketch);
  const compute::RowFormat& format = settings.format;
  index::check_row_count(rows);
  MemoryEstimate estimate{.device = index::table_bytes(format, rows)};
  std::size_t scratch = std::min(index::kUploadBytes, rows * dim * sizeof(double));
  if (const std::optional<Quantized>& quantized = settings.quantized) {
    const std::size_t codebook =
        compute::Allocator::rounded(format.code_view().book_words() * sizeof(std::uint32_t));
    estimate.device += codebook;
    if (quantized->originals != Originals::kNone || !index::is_enough_to_train(rows)) {
      (quantized->originals == Originals::kDevice ? estimate.device : estimate.host) +=
          index::table_bytes(settings.for_originals().format, rows);
    }
    // Quantizing holds the rows three times: as given, as floats, and as it works on them. The
    // workspace grows in steps, which may double that.
    scratch = 6 * std::min(index::kUploadBytes, rows * format.code_view().width * sizeof(double)) +
              codebook;
  }
  if (const std::optional<Hnsw> hnsw = index::graph_settings(options.index)) {
    estimate.device += index::expected_graph_bytes(rows, *hnsw);
    scratch = std::max(
        {scratch, index::linking_scratch(rows, *hnsw), index::calibration_scratch(rows, dim)});
  }
  estimate.peak = estimate.device + compute::Workspace::size_for(scratch);
  return estimate;
}

}  // namespace nearfield
