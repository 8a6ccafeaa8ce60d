// Makes codes and targets, and decodes codes. A warp takes one vector, in scratch of its own that
// stays in the cache.
#include <algorithm>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/table.h"
#include "compute/quantizing.h"

namespace nearfield::gpu {
namespace {

using compute::CodeView;
using compute::Factors;

constexpr unsigned kThreads = 128;

struct Warp {
  NEARFIELD_DEVICE static std::uint32_t lane() { return lane_index(); }
  NEARFIELD_DEVICE static constexpr std::uint32_t size() { return kWarpSize; }
  template <class T>
  NEARFIELD_DEVICE static T sum(T value) {
    return sum_warp(value);
  }
  NEARFIELD_DEVICE static std::uint32_t max(std::uint32_t value) {
    return reduce_warp(
        value, [](std::uint32_t left, std::uint32_t right) { return greater(left, right); });
  }
  NEARFIELD_DEVICE static void sync() { sync_warp(); }
};
using Quantizer = compute::Quantizer<Warp>;

/// A warp's scratch holds a float for each value, followed by a byte for each.
NEARFIELD_PORTABLE std::size_t scratch_floats(const CodeView& code) {
  return std::size_t{code.width} + code.words();
}
NEARFIELD_DEVICE float* own_scratch(const CodeView& code, float* all) {
  return all + global_index() / kWarpSize * scratch_floats(code);
}

/// The first centroid that is nearest to a subspace's values. The lanes share out the centroids.
NEARFIELD_DEVICE std::uint32_t nearest_centroid(const CodeView& code, const std::uint32_t* values,
                                                std::uint32_t subspace) {
  constexpr unsigned kEach = compute::kCentroids / kWarpSize;
  std::int32_t products[kEach] = {};
  std::int32_t squares[kEach] = {};
  for (std::uint32_t word = subspace * code.subspace_words;
       word < (subspace + 1) * code.subspace_words; ++word) {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kEach; ++i) {
      const std::uint32_t centroid = code.centroids(word)[i * kWarpSize + lane_index()];
      products[i] = compute::add_product(centroid, values[word], products[i]);
      squares[i] = compute::add_product(centroid, centroid, squares[i]);
    }
  }
  std::int64_t best = INT64_MAX;
  NEARFIELD_UNROLL
  for (unsigned i = 0; i < kEach; ++i) {
    const std::int64_t distance = squares[i] - 2 * std::int64_t{products[i]};
    best =
        lesser<std::int64_t>(best, distance * compute::kCentroids + i * kWarpSize + lane_index());
  }
  best =
      reduce_warp(best, [](std::int64_t left, std::int64_t right) { return lesser(left, right); });
  return static_cast<std::uint32_t>(best) % compute::kCentroids;
}

struct QuantizeArgs {
  CodeView code;
  const float* vectors;
  std::uint32_t count;
  bool makes_targets;
  std::byte* codes;
  std::uint32_t code_bytes;
  float* norms;
  float* scratch;
};

NEARFIELD_DEVICE Factors encode_by_centroids(const QuantizeArgs& args, float* scratch,
                                             const float* vector, std::byte* code) {
  const Quantizer quantizer(args.code, scratch);
  auto* values = reinterpret_cast<std::uint32_t*>(scratch + args.code.width);
  const float length = quantizer.round_row(vector, reinterpret_cast<std::byte*>(values));
  for (std::uint32_t subspace = 0; subspace < args.code_bytes; ++subspace) {
    const std::uint32_t nearest =
        subspace < args.code.subspaces ? nearest_centroid(args.code, values, subspace) : 0;
    if (lane_index() == 0) {
      code[subspace] = static_cast<std::byte>(nearest);
    }
  }
  return quantizer.measure_code(code, length);
}

NEARFIELD_KERNEL(kThreads, 4) void quantize_kernel(const NEARFIELD_ARGUMENTS QuantizeArgs args) {
  float* scratch = own_scratch(args.code, args.scratch);
  const Quantizer quantizer(args.code, scratch);
  for (std::size_t row = global_index() / kWarpSize; row < args.count;
       row += global_size() / kWarpSize) {
    const float* vector = args.vectors + row * compute::query_stride(args.code.dim);
    std::byte* code = args.codes + row * args.code_bytes;
    if (args.makes_targets) {
      const compute::TargetTerms terms = quantizer.encode_query(vector, code);
      if (lane_index() == 0) {
        *reinterpret_cast<compute::TargetTerms*>(code) = terms;
        args.norms[row] = terms.term;
      }
      continue;
    }
    const Factors factors = args.code.kind == Storage::kPq
                                ? encode_by_centroids(args, scratch, vector, code)
                                : quantizer.encode_row(vector, code);
    if (lane_index() == 0) {
      reinterpret_cast<Factors*>(args.norms)[row] = factors;
    }
  }
}

struct DecodeArgs {
  TableView table;
  Elements rows;
  bool normalize;
  bool as_bytes;
  float* vectors;
  float* scratch;
};

NEARFIELD_DEVICE void scale_to_unit_length(float* vector, std::uint32_t dim) {
  double squares = 0;
  for (std::uint32_t col = lane_index(); col < dim; col += kWarpSize) {
    squares += double{vector[col]} * vector[col];
  }
  const double scale = compute::Encoding{.normalize = true}.scale(sum_warp(squares));
  for (std::uint32_t col = lane_index(); col < dim; col += kWarpSize) {
    vector[col] = static_cast<float>(vector[col] * scale);
  }
}

/// Copies a row's packed bits, or zeros if there is no such row.
NEARFIELD_DEVICE void copy_bits(const TableView& table, std::int64_t row, std::byte* out) {
  const bool exists = row >= 0 && row < table.rows;
  const std::byte* bits =
      exists ? locate<Code>(table, static_cast<std::uint32_t>(row)).vector : nullptr;
  for (std::uint32_t col = lane_index(); col < table.dim; col += kWarpSize) {
    out[col] = exists ? bits[col] : std::byte{0};
  }
}

NEARFIELD_KERNEL(kThreads, 4) void decode_codes_kernel(const NEARFIELD_ARGUMENTS DecodeArgs args) {
  const TableView& table = args.table;
  const Quantizer quantizer(table.code, own_scratch(table.code, args.scratch));
  for (std::size_t index = global_index() / kWarpSize; index < args.rows.size();
       index += global_size() / kWarpSize) {
    const std::int64_t row = args.rows.integer(index);
    if (args.as_bytes) {
      copy_bits(table, row, reinterpret_cast<std::byte*>(args.vectors) + index * table.dim);
      continue;
    }
    float* vector = args.vectors + index * table.dim;
    if (row < 0 || row >= table.rows) {
      for (std::uint32_t col = lane_index(); col < table.dim; col += kWarpSize) {
        vector[col] = row == -1 ? 0.0F : NAN;
      }
      continue;
    }
    const StoredRow stored = locate<Code>(table, static_cast<std::uint32_t>(row));
    quantizer.decode_row(stored.vector, stored.factors(), vector);
    if (args.normalize) {
      scale_to_unit_length(vector, table.dim);
    }
  }
}

/// Runs a warp for each vector, or as many warps as there is scratch for.
template <class Args>
void run_warps(Launcher& launcher, compute::Workspace& workspace, const Launch& launch,
               const CodeView& code, std::size_t vectors, Args args) {
  constexpr std::size_t kMostScratch = std::size_t{8} << 20;
  const std::size_t warps = kThreads / launcher.capabilities().warp_size;
  const std::size_t each = warps * scratch_floats(code) * sizeof(float);
  const std::size_t wanted =
      std::min<std::size_t>(ceil_div(vectors, warps), launcher.resident_blocks(launch)) * each;
  const std::size_t blocks =
      std::max<std::size_t>(workspace.affordable(std::min(wanted, kMostScratch)) / each, 1);
  const compute::Workspace::Scope scope(workspace);
  const compute::Buffer scratch = workspace.take(blocks * each);
  args.scratch = scratch.address<float>();
  launcher.run(launch, blocks, args);
}

}  // namespace

void quantize_rows(Launcher& launcher, compute::Workspace& workspace,
                   const compute::QuantizeArgs& args) {
  const compute::RowFormat& format = args.table->format();
  const CodeView& code = GpuTable::of(*args.table).view().code;
  const std::size_t bytes =
      args.makes_targets ? format.target_stride() * sizeof(float) : format.padded_bytes();
  run_warps(launcher, workspace, {"quantize", entry_point<quantize_kernel>(), kThreads}, code,
            args.count,
            QuantizeArgs{.code = code,
                         .vectors = args.vectors.address<float>(),
                         .count = args.count,
                         .makes_targets = args.makes_targets,
                         .codes = args.codes.address(),
                         .code_bytes = static_cast<std::uint32_t>(bytes),
                         .norms = args.norms.address<float>(),
                         .scratch = nullptr});
}

void decode_codes(Launcher& launcher, compute::Workspace& workspace,
                  const compute::DecodeArgs& args) {
  const TableView& table = GpuTable::of(*args.table).view();
  const Elements rows = args.rows.elements();
  run_warps(launcher, workspace, {"decode_codes", entry_point<decode_codes_kernel>(), kThreads},
            table.code, rows.size(),
            DecodeArgs{table, rows, args.normalize, args.as_bytes, args.vectors.address<float>(),
                       nullptr});
}

}  // namespace nearfield::gpu
