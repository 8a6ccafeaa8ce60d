// Scores every row for every query.
#include <algorithm>
#include <cmath>

#include "index/arrays/checks.h"
#include "index/search/host_arrays.h"
#include "index/search/planner.h"
#include "index/search/search.h"
#include "runtime/pipeline.h"

namespace nearfield::index {
namespace {

/// Bytes a second at which scores are downloaded from a GPU, until the router has timed a call.
constexpr double kDownloadSpeed = 10e9;

Array<float> score_segment(const Segment& segment, const MatrixView& queries,
                           const ScoresOptions& options, Cancellation& cancellation) {
  const Location location =
      Destination(queries.location, options.output, options.out).on(*segment.device);
  runtime::Call call(*segment.device,
                     runtime::stream_for(options.stream, {queries.location, location}),
                     cancellation);
  call.wait(segment.ready);

  const bool staged = call.on_gpu() && location.is_host();
  const std::size_t step =
      queries_per_step(call, segment, queries.rows, staged ? segment.rows * sizeof(float) : 0);
  MatrixOutput output(call, location, queries.rows, segment.rows, options.out);
  if (queries.rows > step) {
    check_queries(call, segment.format, queries);
  }
  runtime::Pipeline pipeline(call, location.is_host());
  pipeline.run(queries.rows, step, [&](runtime::Call& lane, std::size_t first, std::size_t count) {
    const compute::ScoreArgs args{
        .table = segment.table.get(),
        .queries =
            targets_for(lane, *segment.table, encode_queries(lane, segment, queries, first, count)),
        .scores = output.part(lane, first, count)};
    lane.queue().score(args, lane.context());
  });
  pipeline.finish();
  return output.close();
}

Array<float> score_sharded(const CorpusImpl& corpus, Shards shards, const MatrixView& given,
                           const ScoresOptions& options, Cancellation& cancellation) {
  runtime::Call host(runtime::cpu_device(), options.stream, cancellation);
  const HostQueries queries(host, corpus.format, given);
  const Location location =
      Destination(given.location, options.output, options.out).on(corpus.devices);
  runtime::Call call = delivering_call(corpus.devices, location, options.stream, cancellation);

  const std::size_t width = corpus.rows;
  MatrixOutput output(call, location, given.rows, width, options.out);
  const std::size_t step = runtime::kStepBytes / ((width + 1) * sizeof(float)) + 1;
  for (std::size_t first = 0; first < given.rows; first += step) {
    const std::size_t count = std::min(step, given.rows - first);
    output.write(first, count, [&](float* out) {
      for (const Shard& shard : shards) {
        const Array<float> part =
            score_segment(*shard.segment, queries.view.slice(first, count), {}, cancellation);
        for (std::size_t query = 0; query < count; ++query) {
          for (const RowMap::Run& run : shard.rows.runs()) {
            std::ranges::copy(part.row(query).subspan(run.local, run.count),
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

runtime::Route route_scores(const Segment& on_gpu, std::size_t queries) {
  const double rows = on_gpu.rows;
  const double dim = on_gpu.format.dim;
  const auto count = static_cast<double>(queries);
  const auto bytes = static_cast<double>(on_gpu.format.row_bytes());
  return {*on_gpu.device, runtime::kind_of({rows, dim, bytes, count}), rows * dim * count,
          [&](const compute::Device& device) {
            return predict_scan(device, on_gpu, queries) +
                   (device.is_cpu() ? 0 : rows * count * sizeof(float) / kDownloadSpeed);
          }};
}

}  // namespace

Array<float> scores(const CorpusImpl& corpus, const MatrixView& queries,
                    const ScoresOptions& options) {
  check_vectors(queries, corpus.format, "query");
  if (corpus.rows > 0 && queries.rows > (std::size_t{1} << 54) / corpus.rows) {
    fail(ErrorCode::kOutOfMemory, "a matrix of ", queries.rows, " x ", corpus.rows,
         " does not fit");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  const bool on_gpu = Destination(queries.location, options.output, options.out).involves_gpu();
  Placement::Options placing;
  if (!on_gpu) {
    placing.route = [&](const Segment& segment, const Segment& /*mirror*/) {
      return route_scores(segment, queries.rows);
    };
  }
  return corpus.placement.run(placing, cancellation, [&](const Placement::Attempt& attempt) {
    return attempt.is_direct(on_gpu)
               ? score_segment(*attempt.shards.front().segment, queries, options, cancellation)
               : score_sharded(corpus, attempt.shards, queries, options, cancellation);
  });
}

}  // namespace nearfield::index
