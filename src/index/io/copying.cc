#include "index/io/copying.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "index/hnsw/graph.h"
#include "index/search/search.h"
#include "index/segment/packing.h"

namespace nearfield::index {
namespace {

/// Appends copies of codes. Rows that lie close together are downloaded at once.
void append_codes(CorpusBuilder& builder, const CorpusImpl& source,
                  std::span<const std::uint32_t> rows, Cancellation& cancellation) {
  const std::size_t bytes = packed_bytes(source.format);
  std::vector<std::byte> window;
  while (!rows.empty()) {
    const auto is_far = [&](std::uint32_t row, std::uint32_t next) {
      return next <= row || next >= rows.front() + kUploadBytes / bytes;
    };
    const auto last = std::ranges::adjacent_find(rows, is_far);
    const auto near = last == rows.end() ? rows : rows.first(last + 1 - rows.begin());
    const std::size_t span = near.back() + 1 - near.front();
    window.resize(span * bytes);
    download_rows(source, near.front(), span, window.data(), cancellation);
    for (std::size_t place = 0; place < near.size(); ++place) {
      std::memmove(&window[place * bytes], &window[(near[place] - near.front()) * bytes], bytes);
    }
    builder.append(packed_view(source.format, window.data(), near.size()));
    rows = rows.subspan(near.size());
  }
}

/// Appends all the rows by way of the host, so that a failure of the source's GPU cannot be taken
/// for one of the target's.
void append_through_host(CorpusBuilder& builder, const CorpusImpl& source,
                         Cancellation& cancellation) {
  const std::size_t bytes = packed_bytes(source.format);
  const std::size_t step = std::min<std::size_t>(source.rows, runtime::kStepBytes / bytes);
  const compute::Buffer part = runtime::cpu_device().allocator().allocate(step * bytes);
  for (std::size_t first = 0; first < source.rows; first += step) {
    const std::size_t count = std::min(step, source.rows - first);
    download_rows(source, first, count, part.host(), cancellation);
    builder.append(packed_view(source.format, part.host(), count));
  }
}

/// Copies the source's own rows, and not its originals, to `devices`. Rows that are there already
/// are shared. Adopted ones cannot move, and so turn off "auto" in `devices`.
Version copy_rows(const CorpusImpl& source, runtime::DeviceChoice& devices,
                  const CopyOptions& options, Cancellation& cancellation) {
  VersionPtr rows = source.placement.version_for_use(cancellation, Placement::Verifying::kByCaller);
  const Segment& first = *rows->shards.front().segment;
  const bool is_shared = rows->shards.size() == 1 && devices.devices == std::vector{first.device};
  if (is_shared && std::ranges::any_of(first.blocks, &Block::is_adopted)) {
    devices.is_auto_gpu = false;
  }
  CorpusBuilder builder({.devices = devices, .format = source.format, .hnsw = source.hnsw},
                        {.stream = options.stream,
                         .progress = options.progress,
                         .total = is_shared ? 0 : source.rows,
                         .were_stored = true},
                        cancellation, is_shared ? rows : nullptr);
  if (is_shared) {
    return builder.finish_version();
  }
  if (source.format.is_coded() || source.devices.is_auto_gpu ||
      !is_open_to_callers(first.device->location())) {
    rows = nullptr;  // The source may spill, to make room for its copy.
    append_through_host(builder, source, cancellation);
    builder.offer_graph({download_graph(source, cancellation), &runtime::cpu_device()});
    return builder.finish_version();
  }
  for (const ShardView& view : view_rows_for_caller(rows->shards)) {
    builder.append(view.vectors);
  }
  if (rows->shards.size() == 1) {
    builder.offer_graph({first.graph, first.device});
  }
  return builder.finish_version();
}

/// A codebook that was read back from a file is equal, but another object.
bool have_equal_codebooks(const compute::RowFormat& one, const compute::RowFormat& other) {
  return one.codebook == other.codebook ||
         (one.codebook && other.codebook && *one.codebook == *other.codebook);
}

/// Starts a builder that adds rows of `format` to `base`. If the format has another
/// codebook, `base` must have no rows.
CorpusBuilder continue_with(const CorpusImpl& base, const compute::RowFormat& format,
                            CorpusBuilder::Options options, Cancellation& cancellation) {
  if (have_equal_codebooks(base.format, format)) {
    return {base, std::move(options), cancellation};
  }
  CorpusSettings settings = base.settings();
  settings.format = format;
  return {std::move(settings), std::move(options), cancellation};
}

}  // namespace

void download_rows(const CorpusImpl& corpus, std::size_t first, std::size_t count, std::byte* out,
                   Cancellation& cancellation) {
  const Placement::Options placing{.prefers_host = true,
                                   .verifying = Placement::Verifying::kByCaller};
  corpus.placement.run(placing, cancellation, [&](const auto& attempt) {
    for (const ShardView& view : view_rows(attempt.shards, first, first + count)) {
      pack_rows(corpus.format, view, out + (view.first_row - first) * packed_bytes(corpus.format),
                cancellation);
    }
    return count;
  });
}

compute::Graph download_graph(const CorpusImpl& corpus, Cancellation& cancellation) {
  if (!corpus.hnsw || corpus.devices.devices.size() > 1) {
    return {};
  }
  return corpus.placement.run({}, cancellation, [&](const Placement::Attempt& attempt) {
    const Segment& segment = *attempt.shards.front().segment;
    return move_graph(segment.graph, *segment.device, runtime::cpu_device(), cancellation);
  });
}

Corpus append_copies(const Corpus& base, const Corpus& source, std::span<const std::uint32_t> rows,
                     Linking linking, const Progress& progress, Cancellation& cancellation) {
  const CorpusImpl& to = detail::Access::impl(base);
  const CorpusImpl& from = detail::Access::impl(source).most_exact();
  const bool has_only_codes = from.format.is_coded();
  if (has_only_codes && rows.empty()) {
    return base;  // No code is left that needs the source's codebook.
  }
  const bool copies_codes =
      has_only_codes && (to.rows == 0 || have_equal_codebooks(to.format, from.format));
  // Rows that `base` cannot keep as they are, as once it has dropped its originals, are new to it.
  const bool were_stored = has_only_codes ? copies_codes : !to.most_exact().format.is_coded();
  CorpusBuilder builder = continue_with(
      to, (copies_codes ? from : to).format,
      {.progress = progress, .total = rows.size(), .were_stored = were_stored, .linking = linking},
      cancellation);
  if (copies_codes) {
    append_codes(builder, from, rows, cancellation);
    return builder.finish();
  }
  const bool stays_on_device =
      !from.devices.is_auto_gpu && from.devices.devices.size() == 1 && !source.quantized();
  const GatherOptions gathering{.output = stays_on_device ? Output::kDevice : Output::kHost};
  const std::size_t step = kUploadBytes / (source.dim() * sizeof(float));
  for (std::size_t first = 0; first < rows.size(); first += step) {
    const auto part = rows.subspan(first, std::min(step, rows.size() - first));
    builder.append(gather(from, MatrixView::of(part), gathering, cancellation).view());
  }
  return builder.finish();
}

Corpus copy_corpus(const CorpusImpl& source, CorpusSettings settings, const CopyOptions& options,
                   Cancellation& cancellation) {
  std::shared_ptr<const CorpusImpl> originals;
  if (source.originals) {
    runtime::DeviceChoice devices = settings.for_originals().devices;
    originals = make_originals(
        settings, copy_rows(*source.originals, devices, {.stream = options.stream}, cancellation));
  }
  Version rows = copy_rows(source, settings.devices, options, cancellation);
  return make_corpus(std::move(settings), std::move(rows), std::move(originals));
}

}  // namespace nearfield::index
