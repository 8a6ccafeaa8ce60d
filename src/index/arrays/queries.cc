#include "index/arrays/queries.h"

#include <cmath>
#include <cstdint>

namespace nearfield::index {
namespace {

using compute::Buffer;

std::size_t query_bytes(const compute::RowFormat& format) {
  return compute::query_stride(format.dim) * sizeof(float);
}

}  // namespace

std::size_t encoded_bytes(const compute::RowFormat& format) noexcept {
  return query_bytes(format) + sizeof(float) + sizeof(std::int32_t);
}

compute::Queries lay_out(const Buffer& memory, const compute::RowFormat& format,
                         std::size_t count) {
  const std::size_t norms_at = count * query_bytes(format);
  return {.vectors = memory.slice(0, norms_at),
          .norms = memory.slice(norms_at, count * sizeof(float)),
          .status = memory.from(norms_at + count * sizeof(float)),
          .count = static_cast<std::uint32_t>(count)};
}

compute::EncodeArgs encode_args(const compute::Matrix& source, const compute::RowFormat& format,
                                const compute::Queries& target) {
  const bool cosine = format.metric == Metric::kCosine;
  compute::Encoding encoding{
      .normalize = cosine, .reject_zero = cosine, .wants_bytes = format.metric == Metric::kHamming};
  if (format.is_coded() && format.metric == Metric::kEuclidean) {
    encoding.code_limit = compute::kLongestCodeQuery / std::sqrt(static_cast<float>(format.dim));
  }
  return {.source = source,
          .encoding = encoding,
          .vectors = target.vectors,
          .stride = query_bytes(format),
          .norms = target.norms,
          .status = target.status};
}

compute::Queries encode_on_device(runtime::Call& call, const compute::RowFormat& format,
                                  const compute::Matrix& source) {
  const compute::Queries encoded =
      lay_out(call.scratch(source.rows * encoded_bytes(format)), format, source.rows);
  call.queue().encode(encode_args(source, format, encoded), call.context());
  return encoded;
}

compute::Queries encode_own_rows(runtime::Call& call, const compute::RowTable& table,
                                 const compute::Matrix& rows) {
  const std::size_t dim = table.format().dim;
  const Buffer decoded = call.scratch<float>(rows.rows * dim);
  call.queue().decode({.table = &table, .rows = rows, .vectors = decoded}, call.context());
  return encode_on_device(call, table.format(),
                          compute::Matrix::dense(decoded, DType::kF32, rows.rows, dim));
}

compute::Queries targets_for(runtime::Call& call, const compute::RowTable& table,
                             const compute::Queries& queries) {
  if (!table.format().is_coded()) {
    return queries;
  }
  compute::Queries targets = queries;
  targets.vectors =
      call.scratch<float>(std::size_t{queries.count} * table.format().target_stride());
  targets.norms = call.scratch<float>(queries.count);
  call.queue().quantize({.table = &table,
                         .vectors = queries.vectors,
                         .count = queries.count,
                         .makes_targets = true,
                         .codes = targets.vectors,
                         .norms = targets.norms},
                        call.context());
  return targets;
}

}  // namespace nearfield::index
