// Copies a corpus to other devices.
#include <algorithm>
#include <optional>
#include <utility>

#include "index/assembler.h"
#include "index/compression.h"
#include "index/outputs.h"
#include "index/records.h"
#include "index/stored.h"
#include "runtime/statistics.h"

namespace nearfield {
namespace {

using detail::CorpusState;

bool has_adopted_rows(const index::Arrangement& arrangement) {
  return std::ranges::any_of(arrangement.pieces.front().snapshot->extents,
                             &index::Extent::is_adopted);
}

/// So that a failure of the source's GPU is told from one of the target's.
void append_through_host(index::Assembler& assembler, const CorpusState& source,
                         Cancellation& cancellation) {
  const compute::RowFormat& format = source.format();
  const std::size_t step =
      std::min<std::size_t>(source.rows(), runtime::kStepBytes / index::stored_bytes(format));
  const compute::Buffer part =
      runtime::cpu_device().allocator().allocate(step * index::stored_bytes(format));
  for (std::size_t first = 0; first < source.rows(); first += step) {
    const std::size_t count = std::min(step, source.rows() - first);
    index::copy_rows(source, first, count, part.host(), cancellation);
    assembler.append(index::stored_view(format, part.host(), count));
  }
}

/// Rows that are on the one device of `siting` already are shared, and adopted ones pin it there.
index::Arrangement copy_rows_to(const CorpusState& source, runtime::Siting& siting,
                                const CopyOptions& options, Cancellation& cancellation) {
  CorpusState::ArrangementPtr rows = source.arrangement_for_use(cancellation);
  const detail::Snapshot& first = *rows->pieces.front().snapshot;
  index::Assembler::Options assembling{
      .stream = options.stream, .progress = options.progress, .were_stored = true};
  if (rows->pieces.size() == 1 && siting.devices == std::vector{first.device}) {
    siting.is_managed = siting.is_managed && !has_adopted_rows(*rows);
    return index::Assembler(siting, rows, assembling, cancellation).arrange();
  }
  assembling.total = source.rows();
  index::Assembler assembler(siting, source.format(), source.hnsw(), assembling, cancellation);
  if (source.format().is_coded() || source.siting().is_managed ||
      !index::is_open_to_callers(first.device->location())) {
    rows = nullptr;
    append_through_host(assembler, source, cancellation);
    assembler.offer_graph(index::graph_on_host(source, cancellation), runtime::cpu_device());
    return assembler.arrange();
  }
  for (const ShardView& shard : index::shards_of(rows->pieces)) {
    assembler.append(shard.vectors);
  }
  if (rows->pieces.size() == 1) {
    assembler.offer_graph(first.graph, *first.device);
  }
  return assembler.arrange();
}

Corpus copy_corpus(const CorpusState& source, runtime::Siting siting, const CopyOptions& options,
                   Cancellation& cancellation) {
  std::optional<detail::Compression> compression;
  if (const std::optional<Quantized> settings = source.quantized()) {
    compression = {.settings = *settings};
    if (const CorpusState* originals = source.originals()) {
      runtime::Siting theirs = index::originals_siting(*settings, siting);
      compression->originals = index::serve_originals(
          *settings, siting,
          copy_rows_to(*originals, theirs, {.stream = options.stream}, cancellation));
    }
  }
  index::Arrangement rows = copy_rows_to(source, siting, options, cancellation);
  return CorpusState::make(std::move(siting), std::move(rows), std::move(compression));
}

}  // namespace

Corpus Corpus::to(std::string_view device, const CopyOptions& options) const {
  const runtime::Operation operation(runtime::Operation::kBuild, size());
  Cancellation cancellation(options.timeout, options.interrupt);
  const runtime::Siting& own = state_->siting();
  const runtime::Siting siting =
      index::siting_for(runtime::choose_devices(device, own.front().location()), storage());
  if (siting.devices == own.devices && siting.is_managed == own.is_managed) {
    return *this;
  }
  return index::again_if_lost([&] { return copy_corpus(*state_, siting, options, cancellation); });
}

}  // namespace nearfield
