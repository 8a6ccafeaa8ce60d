#include "index/stored.h"

#include <algorithm>
#include <cstring>

#include "index/access.h"
#include "index/checks.h"
#include "index/gather.h"
#include "index/graph.h"
#include "index/layout.h"
#include "index/outputs.h"
#include "index/persistence.h"
#include "index/records.h"
#include "index/serving.h"
#include "runtime/transfer.h"

namespace nearfield::index {
namespace {

using detail::Access;

/// The rows of a block from its row `offset` on.
ShardView view_of(const detail::Snapshot& snapshot, const compute::Block& block, std::size_t offset,
                  std::size_t count, std::size_t first_row) {
  const compute::RowFormat& format = snapshot.format();
  const Location location = snapshot.device->location();
  const std::size_t norm_floats = format.norm_bytes() / sizeof(float);
  ShardView view{.device = snapshot.device->id(),
                 .first_row = first_row,
                 .vectors = MatrixView::of(
                     block.vectors.address() + offset * block.stride,
                     format.is_coded() ? DType::kU8 : compute::dtype_for(format.storage), count,
                     format.is_coded() ? format.row_bytes() : format.dim, location),
                 .padding = block.padded ? format.padded_bytes() - format.row_bytes() : 0,
                 .norms = MatrixView::of(block.norms.address<float>() + offset * norm_floats, count,
                                         norm_floats, location)};
  view.vectors.row_stride = static_cast<std::ptrdiff_t>(block.stride);
  view.vectors.owner = block.vectors.owner();
  view.norms.owner = block.norms.owner();
  return view;
}

/// Those of the corpus's rows from `first` up to `last`, in no order.
std::vector<ShardView> views_between(Pieces pieces, std::size_t first, std::size_t last) {
  std::vector<ShardView> views;
  for (const auto& [snapshot, rows] : pieces) {
    if (!compute::is_done(snapshot->ready)) {
      Cancellation never;
      runtime::Call call(*snapshot->device, std::nullopt, never);
      call.wait(snapshot->ready);
      call.finish();
    }
    for (const RowMap::Run& run : rows.runs()) {
      const std::size_t shift = run.global - run.local;
      for (const compute::Block& block : snapshot->table->blocks()) {
        const std::size_t start = block.first_row + shift;
        const std::size_t begin = std::max({first, start, std::size_t{run.global}});
        const std::size_t end =
            std::min({last, start + block.rows, std::size_t{run.global} + run.count});
        if (begin < end) {
          views.push_back(view_of(*snapshot, block, begin - start, end - begin, begin));
        }
      }
    }
  }
  return views;
}

/// Reads the records that lie close together at once.
void append_records(Maker& maker, const detail::CorpusState& source,
                    std::span<const std::uint32_t> rows, Cancellation& cancellation) {
  const std::size_t bytes = stored_bytes(source.format());
  std::vector<std::byte> window;
  while (!rows.empty()) {
    const auto near = rows.first(
        std::ranges::lower_bound(rows, rows.front() + kUploadBytes / bytes) - rows.begin());
    const std::size_t span = near.back() + 1 - near.front();
    window.resize(span * bytes);
    copy_rows(source, near.front(), span, window.data(), cancellation);
    for (std::size_t place = 0; place < near.size(); ++place) {
      std::memmove(&window[place * bytes], &window[(near[place] - near.front()) * bytes], bytes);
    }
    maker.append(stored_view(source.format(), window.data(), near.size()));
    rows = rows.subspan(near.size());
  }
}

}  // namespace

std::unique_ptr<Maker> continue_with(const detail::CorpusState& base,
                                     const compute::RowFormat& format, Maker::Options options,
                                     Cancellation& cancellation) {
  options.were_stored = true;
  return format.codebook == base.format().codebook
             ? Maker::after(base, options, cancellation)
             : Maker::start(base.siting(), format, base.quantized(), base.hnsw(), options,
                            cancellation);
}

Corpus empty_like(const Corpus& model, std::size_t dim) {
  check_dim(dim);
  store::Settings settings = settings_of(model);
  settings.dim = static_cast<std::uint32_t>(dim);
  return empty_corpus(settings, Access::state(model).siting());
}

Corpus append_copies(const Corpus& base, const Corpus& source, std::span<const std::uint32_t> rows,
                     const Progress& progress, Cancellation& cancellation) {
  const detail::CorpusState& truest = Access::state(source).truest();
  const bool has_only_codes = truest.format().is_coded();
  if (has_only_codes && rows.empty()) {
    return base;  // No code is left that needs the codebook.
  }
  const std::unique_ptr<Maker> maker =
      continue_with(Access::state(base), (has_only_codes ? truest : Access::state(base)).format(),
                    {.progress = progress, .total = rows.size()}, cancellation);
  if (has_only_codes) {
    append_records(*maker, truest, rows, cancellation);
    return maker->finish();
  }
  const runtime::Siting& siting = truest.siting();
  const bool stays = !siting.is_managed && siting.devices.size() == 1 && !source.quantized();
  const GatherOptions gathering{.output = stays ? Output::kDevice : Output::kHost};
  const std::size_t step = kUploadBytes / (source.dim() * sizeof(float));
  for (std::size_t first = 0; first < rows.size(); first += step) {
    const auto part = rows.subspan(first, std::min(step, rows.size() - first));
    maker->append(gather(truest, MatrixView::of(part), gathering, cancellation).view());
  }
  return maker->finish();
}

Corpus append_rows(const Corpus& base, const MatrixView& vectors, const Progress& progress,
                   Cancellation& cancellation) {
  const auto maker = Maker::after(Access::state(base),
                                  {.progress = progress, .total = vectors.rows}, cancellation);
  maker->append(vectors);
  return maker->finish();
}

void withdraw_appended(const Corpus& base) noexcept {
  for (const auto* state = &Access::state(base); state != nullptr; state = state->originals()) {
    const auto arrangement = state->arrangement();
    for (const Piece& piece : arrangement->pieces) {
      if (const detail::Snapshot& snapshot = *piece.snapshot; !snapshot.extents.empty()) {
        snapshot.device->synchronize();
        snapshot.extents.back()->withdraw(snapshot.table->blocks().back().rows);
      }
    }
  }
}

std::vector<MatrixView> rows_from(Pieces pieces, std::size_t first) {
  std::vector<ShardView> views = views_between(pieces, first, kMaxRows);
  std::ranges::sort(views, {}, &ShardView::first_row);
  std::vector<MatrixView> rows(views.size());
  std::ranges::transform(views, rows.begin(), &ShardView::vectors);
  return rows;
}

std::vector<ShardView> shards_of(Pieces pieces) {
  std::vector<ShardView> views = views_between(pieces, 0, kMaxRows);
  std::ranges::sort(views, {}, &ShardView::first_row);
  Cancellation never;
  for (ShardView& view : views) {
    if (!is_open_to_callers(view.vectors.location)) {
      const std::size_t padding = view.padding / size_of(view.vectors.dtype);
      view.vectors.cols += padding;
      view.vectors = runtime::download(view.vectors, Stream{}, never);
      view.vectors.cols -= padding;
      view.norms = runtime::download(view.norms, Stream{}, never);
    }
  }
  return views;
}

void copy_rows(const detail::CorpusState& corpus, std::size_t first, std::size_t count,
               std::byte* out, Cancellation& cancellation) {
  serve(corpus, {.prefers_host = true}, cancellation, [&](const Venue& venue) {
    for (const ShardView& view : views_between(venue.pieces, first, first + count)) {
      const MatrixView vectors = runtime::download(view.vectors, Stream{}, cancellation);
      std::byte* place = out + (view.first_row - first) * stored_bytes(corpus.format());
      if (corpus.format().is_coded()) {
        join_records(vectors, runtime::download(view.norms, Stream{}, cancellation), place);
      } else {
        runtime::pack(vectors, place, cancellation);
      }
    }
    return count;
  });
}

compute::Graph graph_on_host(const detail::CorpusState& corpus, Cancellation& cancellation) {
  if (!corpus.hnsw() || corpus.siting().devices.size() > 1) {
    return {};
  }
  return serve(corpus, {}, cancellation, [&](const Venue& venue) {
    const detail::Snapshot& snapshot = *venue.pieces.front().snapshot;
    return move_graph(snapshot.graph, *snapshot.device, runtime::cpu_device(), cancellation);
  });
}

}  // namespace nearfield::index
