#include "index/gather.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "index/checks.h"
#include "index/host_arrays.h"
#include "index/outputs.h"
#include "index/queries.h"
#include "index/serving.h"
#include "runtime/pipeline.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

std::size_t rows_per_step(std::size_t dim) { return runtime::kStepBytes / (dim * sizeof(float)); }

Array<float> gather_directly(const detail::Snapshot& snapshot, const MatrixView& rows,
                             const GatherOptions& options, Cancellation& cancellation) {
  const std::size_t dim = snapshot.format().dim;
  const std::size_t total = rows.rows * rows.cols;
  const Location location =
      output_location(*snapshot.device, options.output, rows.location, location_of(options.out));
  runtime::Call call(*snapshot.device,
                     runtime::stream_for(options.stream, {rows.location, location}), cancellation);
  call.wait(snapshot.ready);

  MatrixOutput output(call, location, total, dim, options.out);
  const auto decode = [&](runtime::Call& lane, const MatrixView& numbers, std::size_t first) {
    const compute::DecodeArgs args{
        .table = snapshot.table.get(),
        .rows = lane.input(numbers),
        .normalize = options.normalize,
        .vectors = output.part(lane, first, numbers.rows * numbers.cols)};
    lane.queue().decode(args, lane.context());
  };
  if (location == call.device().location()) {
    decode(call, rows, 0);
  } else {
    const MatrixView column = as_column(call, rows);
    runtime::Pipeline pipeline(call, true);
    pipeline.run(total, rows_per_step(dim),
                 [&](runtime::Call& lane, std::size_t first, std::size_t count) {
                   decode(lane, column.slice(first, count), first);
                 });
    pipeline.finish();
  }
  return output.close();
}

Array<float> gather_divided(const detail::CorpusState& corpus, Pieces pieces,
                            const MatrixView& rows, const GatherOptions& options,
                            Cancellation& cancellation) {
  runtime::Call host(runtime::cpu_device(), options.stream, cancellation);
  const HostNumbers given(host, rows, corpus.rows(), "rows");
  compute::Device& front = corpus.siting().front(location_of(options.out).value_or(rows.location));
  const Location location =
      output_location(front, options.output, rows.location, location_of(options.out));
  runtime::Call call = delivering_call(front, location, options.stream, cancellation);

  const std::size_t dim = corpus.format().dim;
  const std::span numbers(given.numbers);
  MatrixOutput output(call, location, numbers.size(), dim, options.out);
  auto fault = given.faults.begin();
  for (std::size_t first = 0; first < numbers.size(); first += rows_per_step(dim)) {
    const std::size_t count = std::min(rows_per_step(dim), numbers.size() - first);
    output.write(first, count, [&](float* out) {
      std::fill_n(out, count * dim, 0.0F);
      gather_from(pieces, numbers.subspan(first, count), options.normalize, out, cancellation);
      for (; fault != given.faults.end() && *fault < first + count; ++fault) {
        std::fill_n(out + (*fault - first) * dim, dim, NAN);
      }
    });
  }
  return output.close();
}

}  // namespace

void gather_from(Pieces pieces, std::span<const std::int64_t> rows, bool normalize, float* out,
                 Cancellation& cancellation) {
  for (const Piece& piece : pieces) {
    std::vector<std::uint32_t> local;
    std::vector<std::size_t> places;
    for (std::size_t place = 0; place < rows.size(); ++place) {
      if (const std::uint32_t row = piece.rows.to_local(static_cast<std::uint32_t>(rows[place]));
          row != compute::kNoRow) {
        local.push_back(row);
        places.push_back(place);
      }
    }
    if (local.empty()) {
      continue;
    }
    cancellation.check();
    const Array<float> vectors = gather_directly(*piece.snapshot, MatrixView::of(local),
                                                 {.normalize = normalize}, cancellation);
    for (std::size_t i = 0; i < places.size(); ++i) {
      std::ranges::copy(vectors.row(i), out + places[i] * vectors.cols());
    }
  }
}

Array<float> gather(const detail::CorpusState& corpus, const MatrixView& rows,
                    const GatherOptions& options, Cancellation& cancellation) {
  check_row_numbers(rows, corpus.rows(), "rows");
  const bool on_device = involves_device(rows.location, options.output, location_of(options.out));
  return serve(corpus, {.prefers_host = !on_device}, cancellation, [&](const Venue& venue) {
    return is_direct(corpus, venue.pieces, on_device)
               ? gather_directly(*venue.pieces.front().snapshot, rows, options, cancellation)
               : gather_divided(corpus, venue.pieces, rows, options, cancellation);
  });
}

}  // namespace nearfield::index

namespace nearfield {

Array<float> Corpus::gather(const MatrixView& rows, const GatherOptions& options) const {
  const runtime::Operation operation(runtime::Operation::kGather, rows.rows * rows.cols);
  Cancellation cancellation(options.timeout, options.interrupt);
  return index::gather(state_->truest(), rows, options, cancellation);
}

}  // namespace nearfield
