// Scores every row for every query.
#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "index/checks.h"
#include "index/host_arrays.h"
#include "index/outputs.h"
#include "index/planner.h"
#include "index/queries.h"
#include "index/serving.h"
#include "runtime/pipeline.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

/// Bytes a second at which scores come from a GPU to the host, until the router has timed some.
constexpr double kDownloadSpeed = 10e9;

Array<float> score_directly(const detail::Snapshot& snapshot, const MatrixView& queries,
                            const ScoresOptions& options, Cancellation& cancellation) {
  const Location location =
      output_location(*snapshot.device, options.output, queries.location, location_of(options.out));
  runtime::Call call(*snapshot.device,
                     runtime::stream_for(options.stream, {queries.location, location}),
                     cancellation);
  call.wait(snapshot.ready);

  const bool staged = call.on_gpu() && location.is_host();
  const std::size_t step =
      queries_per_step(call, snapshot, queries.rows, staged ? snapshot.rows() * sizeof(float) : 0);
  MatrixOutput output(call, location, queries.rows, snapshot.rows(), options.out);
  if (queries.rows > step) {
    check_queries(call, snapshot.format(), queries);
  }
  runtime::Pipeline pipeline(call, location.is_host());
  pipeline.run(queries.rows, step, [&](runtime::Call& lane, std::size_t first, std::size_t count) {
    const compute::ScoreArgs args{
        .table = snapshot.table.get(),
        .queries =
            targets_for(lane, snapshot, encode_queries(lane, snapshot, queries, first, count)),
        .scores = output.part(lane, first, count)};
    lane.queue().score(args, lane.context());
  });
  pipeline.finish();
  return output.close();
}

Array<float> score_divided(const detail::CorpusState& corpus, Pieces pieces,
                           const MatrixView& given, const ScoresOptions& options,
                           Cancellation& cancellation) {
  runtime::Call host(runtime::cpu_device(), options.stream, cancellation);
  const HostQueries queries(host, corpus.format(), given);
  compute::Device& front = corpus.siting().front(location_of(options.out).value_or(given.location));
  const Location location =
      output_location(front, options.output, given.location, location_of(options.out));
  runtime::Call call = delivering_call(front, location, options.stream, cancellation);

  const std::size_t width = corpus.rows();
  MatrixOutput output(call, location, given.rows, width, options.out);
  const std::size_t step = runtime::kStepBytes / ((width + 1) * sizeof(float)) + 1;
  for (std::size_t first = 0; first < given.rows; first += step) {
    const std::size_t count = std::min(step, given.rows - first);
    output.write(first, count, [&](float* out) {
      for (const Piece& piece : pieces) {
        const Array<float> scores =
            score_directly(*piece.snapshot, queries.view.slice(first, count), {}, cancellation);
        for (std::size_t query = 0; query < count; ++query) {
          for (const RowMap::Run& run : piece.rows.runs()) {
            std::ranges::copy(scores.row(query).subspan(run.local, run.count),
                              out + query * width + run.global);
          }
        }
      }
      for (std::size_t query = 0; query < count; ++query) {
        if (queries.status[first + query] != kOk) {
          std::fill_n(out + query * width, width, NAN);
        }
      }
    });
  }
  return output.close();
}

runtime::Route route(const detail::Snapshot& on_gpu, std::size_t queries) {
  const double rows = on_gpu.rows();
  const double dim = on_gpu.format().dim;
  const auto count = static_cast<double>(queries);
  const auto bytes = static_cast<double>(on_gpu.format().row_bytes());
  return {*on_gpu.device, runtime::kind_of({rows, dim, bytes, count}), rows * dim * count,
          [&](const compute::Device& device) {
            return predict_scan(device, on_gpu, queries) +
                   (device.is_cpu() ? 0 : rows * count * sizeof(float) / kDownloadSpeed);
          }};
}

}  // namespace
}  // namespace nearfield::index

namespace nearfield {

Array<float> Corpus::scores(const MatrixView& queries, const ScoresOptions& options) const {
  const runtime::Operation operation(runtime::Operation::kScores, queries.rows);
  index::check_vectors(queries, dim(), "query");
  if (size() > 0 && queries.rows > (std::size_t{1} << 54) / size()) {
    fail(ErrorCode::kOutOfMemory, "a matrix of ", queries.rows, " x ", size(), " does not fit");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  const bool on_device =
      index::involves_device(queries.location, options.output, index::location_of(options.out));
  index::Wish wish;
  if (!on_device) {
    wish.route = [&](const index::Piece& on_gpu, const index::Piece& /*on_host*/) {
      return index::route(*on_gpu.snapshot, queries.rows);
    };
  }
  const detail::CorpusState& rows = state_->truest();
  return index::serve(rows, wish, cancellation, [&](const index::Venue& venue) {
    return index::is_direct(rows, venue.pieces, on_device)
               ? index::score_directly(*venue.pieces.front().snapshot, queries, options,
                                       cancellation)
               : index::score_divided(rows, venue.pieces, queries, options, cancellation);
  });
}

}  // namespace nearfield
