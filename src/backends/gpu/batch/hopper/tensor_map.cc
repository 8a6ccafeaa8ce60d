#include <cudaTypedefs.h>

#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/platform/cuda/status.h"
#include "base/errors.h"

namespace nearfield::gpu::hopper {
namespace {

static_assert(sizeof(TensorMap) == sizeof(CUtensorMap));

/// A shape for the TMA: `groups` consecutive groups of `rows` rows.
struct Shape {
  std::size_t rows;
  std::size_t groups;
};

/// Maps rows of bytes in boxes that are kStepBytes wide. What lies outside reads as zero.
bool map_groups(const std::byte* data, std::size_t row_bytes, std::size_t stride, Shape shape,
                Shape box, TensorMap& map) {
  static const auto encode = reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(
      platform::driver_function("cuTensorMapEncodeTiled", 12000));
  // Coordinates are signed 32-bit numbers.
  if (encode == nullptr || shape.rows > INT32_MAX || stride < row_bytes) {
    return false;
  }
  const std::array<cuuint64_t, 3> sizes{row_bytes / sizeof(std::uint32_t), shape.rows,
                                        shape.groups};
  const std::array<cuuint64_t, 2> strides{stride, stride * shape.rows};
  const std::array<cuuint32_t, 3> box_sizes{kStepBytes / sizeof(std::uint32_t),
                                            static_cast<cuuint32_t>(box.rows),
                                            static_cast<cuuint32_t>(box.groups)};
  const std::array<cuuint32_t, 3> steps{1, 1, 1};
  return encode(reinterpret_cast<CUtensorMap*>(&map), CU_TENSOR_MAP_DATA_TYPE_UINT32, 3,
                const_cast<std::byte*>(data),  // NOLINT(*-const-cast): it is only read.
                sizes.data(), strides.data(), box_sizes.data(), steps.data(),
                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

TensorMap map_scratch(const std::byte* data, std::size_t row_bytes, Shape shape, Shape box) {
  TensorMap map{};
  if (!map_groups(data, row_bytes, row_bytes, shape, box, map)) {
    fail(ErrorCode::kDeviceError, "CUDA could not make a tensor map");
  }
  return map;
}

}  // namespace

bool map_rows(const TableView& table, const BlockView& block, TensorMap& map) {
  return map_groups(block.vectors, table.row_bytes, block.stride, {block.rows, 1}, {kTileRows, 1},
                    map);
}

TensorMap map_expanded(const PrefilterArgs& args) {
  return map_scratch(args.expanded, args.scan.table.code.width,
                     {std::size_t{args.phase.tiles} * kTileRows, 1}, {kTileRows, 1});
}

TensorMap map_operands(const PrefilterArgs& args, std::uint32_t width, std::uint32_t warps) {
  return map_scratch(args.operands, args.operand_bytes,
                     {width, ceil_div(args.scan.queries.count, width)}, {kEpilogueQueries, warps});
}

}  // namespace nearfield::gpu::hopper
