#include "index/quantize/sample.h"

#include <algorithm>
#include <cmath>

#include "index/arrays/checks.h"
#include "runtime/registry.h"

namespace nearfield::index {

Sample::Sample(const compute::RowFormat& format, Shards shards, const MatrixView& more,
               std::size_t total, std::optional<Stream> stream, Cancellation& cancellation)
    : population_(total), dim_(format.dim), stride_(compute::query_stride(format.dim)) {
  runtime::Call host(runtime::cpu_device(), stream, cancellation);
  // Rows are taken in runs, since each run may be a transfer from a GPU.
  constexpr std::size_t kRun = 32;
  constexpr std::size_t kMostFloats = std::size_t{32} << 20;
  const std::size_t most_rows = format.storage == Storage::kPq ? 32'768 : 4096;
  const std::size_t runs = ceil_div(std::min({total, kMostFloats / stride_, most_rows}), kRun);
  values_.reserve(runs * kRun * stride_);
  const MatrixView later = more.rows > 0 ? host.sliceable(more) : more;
  std::size_t stored = 0;
  for (const Shard& shard : shards) {
    stored += shard.rows.size();
  }
  for (std::size_t run = 0; run < runs; ++run) {
    const std::size_t first = run * total / runs;
    const std::size_t last = std::min(first + kRun, (run + 1) * total / runs);
    for (const ShardView& view : view_rows(shards, first, last)) {
      add(format, host.to_host(view.vectors), host);
    }
    if (const std::size_t from = std::max(first, stored); from < last) {
      add(format, host.to_host(later.slice(from - stored, last - from)), host);
    }
  }
}

void Sample::add(const compute::RowFormat& format, const MatrixView& rows, runtime::Call& host) {
  const runtime::Call::Step step(host);
  const compute::Buffer vectors = host.scratch<float>(rows.rows * stride_);
  const compute::Buffer norms = host.scratch<float>(rows.rows);
  host.queue().encode({.source = host.input(rows),
                       .encoding = encoding_for(format, rows.dtype),
                       .vectors = vectors,
                       .stride = stride_ * sizeof(float),
                       .norms = norms},
                      host.context());
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (!std::isnan(norms.host<float>()[row])) {
      const float* vector = vectors.host<float>() + row * stride_;
      values_.insert(values_.end(), vector, vector + stride_);
    }
  }
}

}  // namespace nearfield::index
