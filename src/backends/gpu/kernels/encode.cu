// Converts rows on their way in and out. A warp takes one row: a first pass finds its length, and a
// second, from the cache, writes it.
#include <cmath>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/table.h"
#include "nearfield/search.h"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 256;

struct EncodeArgs {
  Elements source;
  compute::Encoding encoding;
  std::byte* vectors;
  std::size_t stride;
  float* norms;
  std::int32_t* status;
  compute::DefectWord* first_defect;
  std::uint64_t first_row;
};

/// Stores a value if there is a row to store it in, and returns it as it is stored.
NEARFIELD_DEVICE float store(Storage storage, std::byte* vector, std::size_t col, float value) {
  if (storage == Storage::kF32) {
    if (vector != nullptr) {
      reinterpret_cast<float*>(vector)[col] = value;
    }
    return value;
  }
  const Half rounded = to_half(value);
  if (vector != nullptr) {
    reinterpret_cast<Half*>(vector)[col] = rounded;
  }
  return to_float(rounded);
}

NEARFIELD_DEVICE void encode_row(const EncodeArgs& args, const Elements& source, std::size_t row) {
  const compute::Encoding& encoding = args.encoding;
  double squares = 0;
  float largest = 0;
  const auto read = [&](std::size_t col) {
    return col < source.cols ? source.real(row, col) : 0.0F;
  };
  for_lane_columns(source.cols, read, [&](std::size_t /*col*/, float value) {
    squares += double{value} * value;
    largest = fmaxf(largest, encoding.magnitude(value));
  });
  squares = sum_warp(squares);
  largest = reduce_warp(largest, [](float left, float right) { return fmaxf(left, right); });
  const compute::Defect defect = encoding.check(squares, largest);
  const bool good = defect == compute::Defect::kNone;

  // A bad row is stored as zeros, so that a bad query is harmless beside good ones.
  std::byte* vector = args.vectors != nullptr ? args.vectors + row * args.stride : nullptr;
  const std::size_t element = encoding.storage == Storage::kF32 ? sizeof(float) : sizeof(Half);
  const double scale = encoding.scale(squares);
  double stored_squares = 0;
  const std::size_t padded = greater(source.cols, args.stride / element);
  for_lane_columns(padded, read, [&](std::size_t col, float value) {
    const double stored =
        store(encoding.storage, vector, col, good ? static_cast<float>(value * scale) : 0.0F);
    stored_squares += stored * stored;
  });
  stored_squares = sum_warp(stored_squares);

  if (lane_index() == 0) {
    args.norms[row] = good ? static_cast<float>(sqrt(stored_squares)) : NAN;
    if (args.status != nullptr) {
      args.status[row] = good ? kOk : kBadQuery;
    }
    if (!good && args.first_defect != nullptr) {
      atomic_min(args.first_defect, compute::defect_word(args.first_row + row, defect));
    }
  }
}

/// kKnown is the source's type, or empty if that is only known at run time. A constant type keeps
/// branches out from between the loads.
template <DType... kKnown>
NEARFIELD_KERNEL(kThreads, 1)
void encode_kernel(const NEARFIELD_ARGUMENTS EncodeArgs args) {
  Elements source = args.source;
  ((source.dtype = kKnown), ...);
  for (std::size_t row = global_index() / kWarpSize; row < source.rows;
       row += global_size() / kWarpSize) {
    encode_row(args, source, row);
  }
}

const void* encode_entry(DType dtype) {
  switch (dtype) {
    case DType::kF32:
      return entry_point<encode_kernel<DType::kF32>>();
    case DType::kF16:
      return entry_point<encode_kernel<DType::kF16>>();
    case DType::kBF16:
      return entry_point<encode_kernel<DType::kBF16>>();
    default:
      return entry_point<encode_kernel<>>();
  }
}

struct DecodeArgs {
  TableView table;
  Elements rows;
  compute::Encoding encoding;
  float* vectors;
};

NEARFIELD_DEVICE void decode_row(const DecodeArgs& args, std::int64_t row, float* out) {
  const std::uint32_t dim = args.table.dim;
  if (row < 0 || row >= args.table.rows) {
    for (std::uint32_t col = lane_index(); col < dim; col += kWarpSize) {
      out[col] = row == -1 ? 0.0F : NAN;
    }
    return;
  }
  const std::byte* vector = locate(args.table, static_cast<std::uint32_t>(row)).vector;
  const auto value_at = [&](std::uint32_t col) -> double {
    return args.table.storage == Storage::kF32
               ? reinterpret_cast<const float*>(vector)[col]
               : to_float(reinterpret_cast<const Half*>(vector)[col]);
  };
  double squares = 0;
  for (std::uint32_t col = lane_index(); args.encoding.normalize && col < dim; col += kWarpSize) {
    squares += value_at(col) * value_at(col);
  }
  const double scale = args.encoding.scale(sum_warp(squares));
  for (std::uint32_t col = lane_index(); col < dim; col += kWarpSize) {
    out[col] = static_cast<float>(value_at(col) * scale);
  }
}

NEARFIELD_KERNEL(kThreads, 1) void decode_kernel(const NEARFIELD_ARGUMENTS DecodeArgs args) {
  for (std::size_t index = global_index() / kWarpSize; index < args.rows.size();
       index += global_size() / kWarpSize) {
    decode_row(args, args.rows.integer(index), args.vectors + index * args.table.dim);
  }
}

std::size_t blocks_for_rows(const Launcher& launcher, std::size_t rows) {
  return ceil_div(rows, kThreads / launcher.capabilities().warp_size);
}

}  // namespace

void encode_rows(Launcher& launcher, const compute::EncodeArgs& args) {
  launcher.run({"encode", encode_entry(args.source.dtype), kThreads},
               blocks_for_rows(launcher, args.source.rows),
               EncodeArgs{.source = args.source.elements(),
                          .encoding = args.encoding,
                          .vectors = args.vectors.address(),
                          .stride = args.stride,
                          .norms = args.norms.address<float>(),
                          .status = args.status.address<std::int32_t>(),
                          .first_defect = args.first_defect.address<compute::DefectWord>(),
                          .first_row = args.first_row});
}

void decode_rows(Launcher& launcher, const compute::DecodeArgs& args) {
  const Elements rows = args.rows.elements();
  launcher.run({"decode", entry_point<decode_kernel>(), kThreads},
               blocks_for_rows(launcher, rows.size()),
               DecodeArgs{.table = GpuTable::of(*args.table).view(),
                          .rows = rows,
                          .encoding = {.normalize = args.normalize},
                          .vectors = args.vectors.address<float>()});
}

}  // namespace nearfield::gpu
