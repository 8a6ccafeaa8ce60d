#include "index/cluster/points.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/elements.h"
#include "base/errors.h"
#include "index/arrays/checks.h"
#include "index/build/segment_builder.h"
#include "index/search/query.h"
#include "runtime/pipeline.h"
#include "runtime/transfer.h"

namespace nearfield::index {
namespace {

/// Brings lists of equal length to the device, in the call's current step.
compute::RowLists upload_even_lists(runtime::Call& call, std::span<const std::uint32_t> lists,
                                    std::size_t length) {
  if (length == 0) {
    return {};
  }
  std::vector<std::uint64_t> offsets(lists.size() / length + 1);
  for (std::size_t list = 0; list < offsets.size(); ++list) {
    offsets[list] = list * length;
  }
  return {
      .offsets = call.upload(std::span(offsets)), .rows = call.upload(lists), .longest = length};
}

}  // namespace

Points::Points(runtime::Call& call, compute::RowFormat format, const MatrixView& vectors)
    : call_(call), format_(std::move(format)), on_host_(call.to_host(vectors)), norms_(size()) {
  check_and_take_norms();
  if (vectors.location == call.device().location()) {
    on_device_ = call.input(vectors);
  } else {
    on_device_ = call.on_gpu() ? upload() : call.input(on_host_);
  }
}

void Points::check_and_take_norms() {
  runtime::Call host(runtime::cpu_device(), std::nullopt, call_.cancellation());
  RowCheck check(host);
  host.queue().encode({.source = host.input(on_host_),
                       .encoding = encoding_for(format_, on_host_.dtype),
                       .norms = host.output(norms_.data(), size() * sizeof(float), Location{}),
                       .first_defect = check.word()},
                      host.context());
  check.finish();
  constexpr float kLongestRow = 1e38F;  // The distance between two such rows is a finite float32.
  const auto found = std::ranges::find_if(norms_, [](float norm) { return norm > kLongestRow; });
  if (found != norms_.end()) {
    refuse_row("row", found - norms_.begin(), "is longer than the limit of ", kLongestRow,
               " for k-means; scale the rows");
  }
}

compute::Matrix Points::upload() const {
  const compute::Buffer memory =
      call_.device().allocator().allocate(runtime::dense_bytes(on_host_), compute::Purpose::kRows);
  call_.keep(memory.owner());
  const std::size_t row_bytes = dim() * size_of(on_host_.dtype);
  runtime::Pipeline pipeline(call_, /*may_overlap=*/true);
  pipeline.run(size(), runtime::kStepBytes / row_bytes,
               [&](runtime::Call& lane, std::size_t first, std::size_t count) {
                 const compute::Buffer staged = lane.staging(count * row_bytes);
                 runtime::pack(on_host_.slice(first, count), staged.host(), lane.cancellation());
                 lane.queue().copy(memory.from(first * row_bytes), staged);
               });
  pipeline.finish();
  call_.finish();
  return compute::Matrix::dense(memory, on_host_.dtype, size(), dim());
}

Points Points::subset(std::span<const std::size_t> rows) const {
  const auto values = std::make_shared<std::vector<float>>(rows.size() * dim());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    read_row(elements_of(on_host_), rows[i], &(*values)[i * dim()]);
  }
  MatrixView view = MatrixView::of(values->data(), rows.size(), dim());
  view.owner = values;
  return {call_, format_, view};
}

Neighbors Points::nearest(std::span<const float> centroids, std::size_t k,
                          std::span<const std::uint32_t> shortlists, const Found& on_found) const {
  SegmentBuilder builder(call_.device(), format_, nullptr, {}, call_.cancellation());
  builder.append(MatrixView::of(centroids.data(), centroids.size() / dim(), dim()), 0, {});
  const SegmentPtr segment = builder.finish(std::nullopt, {}, {});
  call_.wait(segment->ready);

  NeighborsOutput output(call_, Location{}, size(), k, nullptr);
  std::size_t reported = 0;
  runtime::Pipeline pipeline(call_, /*may_overlap=*/true, [&](std::size_t end) {
    if (on_found) {
      on_found(output.arrays(), std::exchange(reported, end), end);
    }
  });
  const std::size_t listed = shortlists.size() / size();
  const std::size_t row_bytes =
      (k + 2) * (sizeof(std::int64_t) + sizeof(float)) + listed * sizeof(std::uint32_t);
  pipeline.run(size(), queries_per_step(call_, *segment, size(), row_bytes),
               [&](runtime::Call& lane, std::size_t first, std::size_t count) {
                 const compute::ScanArgs scan{
                     .table = segment->table.get(),
                     .queries = encode_on_device(lane, format_, on_device_.slice(first, count)),
                     .allow = upload_even_lists(
                         lane, shortlists.subspan(first * listed, count * listed), listed),
                     .results = output.part(lane, first, count)};
                 lane.queue().scan(scan, lane.context());
               });
  pipeline.finish();
  return output.close({});
}

double Points::cost(std::size_t row, float score) const noexcept {
  const double wide = score;
  if (!is_spherical()) {
    return wide * wide;
  }
  return std::max(0.0, (format_.metric == Metric::kCosine ? 1.0 : norms_[row]) - wide);
}

void Points::add_to(double* sum, std::size_t row, float* scratch) const {
  read_row(elements_of(on_host_), row, scratch);
  const double weight = format_.metric == Metric::kCosine ? 1.0 / norms_[row] : 1.0;
  for (std::size_t col = 0; col < dim(); ++col) {
    sum[col] += weight * scratch[col];
  }
}

void Points::write_centroid(std::size_t row, float* centroid) const {
  read_row(elements_of(on_host_), row, centroid);
  if (!is_spherical()) {
    return;
  }
  if (norms_[row] == 0) {
    centroid[0] = 1;  // Every direction suits a row of zeros equally.
    return;
  }
  for (float& value : std::span(centroid, dim())) {
    value /= norms_[row];
  }
}

}  // namespace nearfield::index
