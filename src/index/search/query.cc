#include "index/search/query.h"

#include <algorithm>
#include <bit>

#include "index/arrays/checks.h"
#include "runtime/calibration.h"
#include "runtime/registry.h"
#include "runtime/transfer.h"

namespace nearfield::index {
namespace {

using compute::Buffer;

/// Host queries are validated on the host, so that the call need not wait for the GPU's verdict.
void encode_on_host(runtime::Call& call, const compute::RowFormat& format,
                    const MatrixView& queries, std::size_t first, const compute::Queries& target) {
  runtime::Call host(runtime::cpu_device(), std::nullopt, call.cancellation());
  compute::DefectWord defect = compute::kNoDefect;
  const MatrixView source = call.to_host(queries);
  compute::EncodeArgs args = encode_args(host.input(source), format,
                                         {.vectors = target.vectors.on_host(),
                                          .norms = target.norms.on_host(),
                                          .status = target.status.on_host()});
  args.first_defect = Buffer::borrow(&defect, sizeof(defect), true);
  args.first_row = first;
  host.queue().encode(args, host.context());
  check_defect(defect, "query");
}

bool is_on_gpu(const runtime::Call& call, const MatrixView& view) {
  return call.on_gpu() && view.location == call.device().location();
}

/// Whether the scan is so small that reading its one query from pinned memory beats copying it.
bool reads_from_host(const Segment& segment, std::size_t count) {
  return count == 1 && segment.format.dim <= 1024 &&
         segment.rows * segment.format.row_bytes() <= (std::size_t{16} << 20);
}

}  // namespace

std::size_t Query::count(std::size_t corpus_rows) const noexcept {
  return input != nullptr ? input->rows * (own_rows ? input->cols : 1) : corpus_rows;
}

Location Query::location() const noexcept {
  return input != nullptr ? input->location : Location{};
}

Destination Query::destination() const noexcept {
  return {location(), options.output, options.out};
}

std::optional<Stream> Query::stream() const noexcept {
  return options.stream ? options.stream : lane_stream;
}

float Query::least_merit(Metric metric) const noexcept {
  return options.threshold ? compute::flip_if(compute::is_distance(metric), *options.threshold)
                           : -compute::kInfinity;
}

compute::Queries encode_queries(runtime::Call& call, const Segment& segment,
                                const MatrixView& queries, std::size_t first, std::size_t count,
                                bool is_read_once) {
  const compute::RowFormat& format = segment.format;
  const MatrixView part = queries.slice(first, count);
  if (is_on_gpu(call, part)) {
    return encode_on_device(call, format, call.input(part));
  }
  const Buffer staged = call.staging(count * encoded_bytes(format));
  compute::Queries encoded = lay_out(staged, format, count);
  encode_on_host(call, format, part, first, encoded);
  if (!call.on_gpu() || call.device().has_unified_memory() || is_read_once ||
      reads_from_host(segment, count)) {
    return encoded;
  }
  const Buffer copy = call.scratch(staged.size());
  call.queue().copy(copy, staged);
  return lay_out(copy, format, count);
}

void check_queries(runtime::Call& call, const compute::RowFormat& format,
                   const MatrixView& queries) {
  if (is_on_gpu(call, queries)) {
    return;
  }
  const runtime::Call::Step step(call);
  constexpr std::size_t kAtOnce = std::size_t{1} << 16;
  const compute::Queries only_norms{.norms = call.staging<float>(std::min(kAtOnce, queries.rows))};
  for (std::size_t first = 0; first < queries.rows; first += kAtOnce) {
    const MatrixView part = queries.slice(first, std::min(kAtOnce, queries.rows - first));
    encode_on_host(call, format, part, first, only_norms);
  }
}

std::vector<std::int32_t> statuses_of(runtime::Call& host, const compute::RowFormat& format,
                                      const MatrixView& queries) {
  const runtime::Call::Step step(host);
  const compute::Queries target{.norms = host.scratch<float>(queries.rows),
                                .status = host.scratch<std::int32_t>(queries.rows)};
  host.queue().encode(encode_args(host.input(queries), format, target), host.context());
  return host.read_back<std::int32_t>(target.status);
}

std::size_t queries_that_fit(const runtime::Call& call, const compute::RowFormat& format,
                             std::size_t count, std::size_t other_bytes_per_query) {
  const std::size_t each = encoded_bytes(format) + other_bytes_per_query;
  const std::size_t wanted = std::min(count, runtime::kStepBytes / each) * each;
  // A scan makes a copy of its queries, and a second lane takes as much again.
  constexpr std::size_t kCopies = 4;
  const std::size_t fitting =
      call.context().workspace.affordable(kCopies * wanted) / kCopies / each;
  return fitting > kEfficientBatch && fitting < count ? fitting / kEfficientBatch * kEfficientBatch
                                                      : std::max<std::size_t>(fitting, 1);
}

std::size_t queries_per_step(const runtime::Call& call, const Segment& segment, std::size_t count,
                             std::size_t other_bytes_per_query) {
  const std::size_t fitting = queries_that_fit(call, segment.format, count, other_bytes_per_query);
  if (fitting <= kEfficientBatch) {
    return fitting;
  }
  // Rounded to a power of two, so that the step size stays the same while the measured rate varies.
  constexpr double kMostSeconds = 0.5;
  const double rate = runtime::scan_rate(call.device(), segment.format.storage);
  const std::size_t work = std::bit_floor(static_cast<std::size_t>(kMostSeconds * rate));
  const std::size_t elements = (std::size_t{segment.rows} + 1) * segment.format.public_dim();
  return std::min(fitting, round_up(work / elements + 1, kEfficientBatch));
}

MatrixView as_column(runtime::Call& call, const MatrixView& view) {
  MatrixView column = view;
  if (view.cols != 1) {
    column.row_stride = view.col_stride;
  }
  const bool is_even = view.rows <= 1 || view.cols <= 1 ||
                       view.row_stride == view.col_stride * static_cast<std::ptrdiff_t>(view.cols);
  if (!is_even) {
    const Buffer packed = runtime::cpu_device().allocator().allocate(runtime::dense_bytes(view));
    runtime::pack(call.to_host(view), packed.host(), call.cancellation());
    column = MatrixView::of(packed.host(), view.dtype, 1, 1);
    column.owner = packed.owner();
  }
  column.rows = view.rows * view.cols;
  column.cols = 1;
  return column;
}

}  // namespace nearfield::index
