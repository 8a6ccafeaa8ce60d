#include "nearfield/topk.h"

#include <algorithm>

#include "base/errors.h"
#include "index/arrays/checks.h"
#include "index/arrays/results.h"
#include "runtime/registry.h"
#include "runtime/statistics.h"

namespace nearfield {

Neighbors topk(const MatrixView& scores, std::size_t k, const TopkOptions& options) {
  const runtime::Operation operation(runtime::Operation::kTopk, scores.rows);
  index::check_view(scores, "scores");
  index::check_k(k, scores.rows);
  if (scores.dtype != DType::kF32) {
    refuse("topk reads its scores in place, so they must be float32");
  }
  if (scores.cols > kMaxRows) {
    refuse(scores.cols, " columns are past the limit of ", kMaxRows);
  }
  compute::Device& device = runtime::device_at(scores.location);
  runtime::Operation::runs_on(device);
  const Location location =
      index::Destination(scores.location, options.output, options.out).on(device);
  Cancellation cancellation(options.timeout, options.interrupt);
  runtime::Call call(device, runtime::stream_for(options.stream, {scores.location}), cancellation);

  const std::size_t result_bytes = (k + 1) * (sizeof(std::int64_t) + sizeof(float));
  const std::size_t step =
      location == device.location() ? scores.rows : runtime::kStepBytes / result_bytes + 1;
  index::NeighborsOutput output(call, location, scores.rows, k, options.out);
  for (std::size_t first = 0; first < scores.rows; first += step) {
    cancellation.check();
    const std::size_t count = std::min(step, scores.rows - first);
    const runtime::Call::Step scope(call);
    const compute::SelectArgs args{.scores = call.input(scores.slice(first, count)),
                                   .largest = options.largest,
                                   .results = output.part(first, count)};
    call.queue().select(args, call.context());
    if (call.is_staged()) {
      call.finish();
    }
  }
  return output.close({.device = device.id(), .reason = "the scores are on this device"});
}

}  // namespace nearfield
