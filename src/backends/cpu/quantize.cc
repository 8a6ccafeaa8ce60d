// Makes codes and targets. A thread takes a run of vectors.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/table.h"
#include "backends/cpu/tasks.h"
#include "compute/quantizing.h"

namespace nearfield::cpu {
namespace {

using compute::Buffer;
using compute::CodeView;
using compute::kCentroids;
using Quantizer = compute::Quantizer<compute::SingleThread>;

/// Rows that pass over one subspace's centroids together, while those are in the cache.
constexpr std::size_t kRowsAtOnce = 32;

/// The centroids of each subspace as Kernels::assign takes them.
class CentroidTables {
 public:
  CentroidTables(const CodeView& code, compute::Workspace& workspace)
      : dim_(ceil_div(code.dim, code.subspaces)),
        memory_(workspace.take<float>(code.subspaces * (dim_ + 1) * kCentroids)) {
    for (std::uint32_t subspace = 0; subspace < code.subspaces; ++subspace) {
      float* table = of(subspace);
      std::fill_n(table, kCentroids, 0.0F);
      for (std::uint32_t col = 0; col < dim_; ++col) {
        const std::uint32_t* words = code.centroids(subspace * code.subspace_words + col / 4);
        for (std::size_t centroid = 0; centroid < kCentroids; ++centroid) {
          const auto value = static_cast<float>(compute::value_in(words[centroid], col % 4));
          table[(col + 1) * std::size_t{kCentroids} + centroid] = value;
          table[centroid] -= value * value / 2;
        }
      }
    }
  }

  [[nodiscard]] std::size_t dim() const { return dim_; }
  [[nodiscard]] float* of(std::size_t subspace) const {
    return memory_.address<float>() + subspace * (dim_ + 1) * kCentroids;
  }

 private:
  std::size_t dim_;
  Buffer memory_;
};

class Job {
 public:
  Job(const compute::QuantizeArgs& args, compute::Context context)
      : args_(args),
        context_(context),
        code_(CpuTable::of(*args.table).code()),
        code_bytes_(args.makes_targets ? args.table->format().target_stride() * sizeof(float)
                                       : args.table->format().padded_bytes()),
        seeks_centroids_(code_.kind == Storage::kPq && !args.makes_targets),
        tasks_({.queries = args.count,
                .pair_cost = std::size_t{code_.width} * (code_.kind == Storage::kInt8 ? 16 : 128)}),
        scratch_(context.workspace.take<float>(tasks_.workers() * code_.width)) {}

  void run() {
    if (seeks_centroids_) {
      seek_centroids();
      return;
    }
    tasks_.run(context_.cancellation, [&](Range rows, Range /*items*/, std::size_t worker) {
      for (std::size_t row = rows.first; row < rows.last; ++row) {
        if (args_.makes_targets) {
          const compute::TargetTerms terms = quantizer(worker).encode_query(vector(row), code(row));
          std::memcpy(code(row), &terms, sizeof(terms));
          args_.norms.address<float>()[row] = terms.term;
        } else {
          factors(row) = quantizer(worker).encode_row(vector(row), code(row));
        }
      }
    });
  }

 private:
  [[nodiscard]] Quantizer quantizer(std::size_t worker) const {
    return {code_, scratch_.address<float>() + worker * code_.width};
  }
  [[nodiscard]] const float* vector(std::size_t row) const {
    return args_.vectors.address<float>() + row * compute::query_stride(code_.dim);
  }
  [[nodiscard]] std::byte* code(std::size_t row) const {
    return args_.codes.address() + row * code_bytes_;
  }
  [[nodiscard]] compute::Factors& factors(std::size_t row) const {
    return args_.norms.address<compute::Factors>()[row];
  }

  void seek_centroids() {
    const CentroidTables tables(code_, context_.workspace);
    const Buffer values = context_.workspace.take(tasks_.workers() * kRowsAtOnce * code_.width);
    tasks_.run(context_.cancellation, [&](Range rows, Range /*items*/, std::size_t worker) {
      for (; rows.first < rows.last; rows.first += kRowsAtOnce) {
        seek_for({rows.first, std::min(rows.first + kRowsAtOnce, rows.last)}, tables,
                 quantizer(worker), values.address() + worker * kRowsAtOnce * code_.width);
      }
    });
  }

  void seek_for(Range rows, const CentroidTables& tables, const Quantizer& rounding,
                std::byte* values) const {
    std::fill_n(code(rows.first), rows.size() * code_bytes_, std::byte{0});
    for (std::size_t row = rows.first; row < rows.last; ++row) {
      factors(row).length =
          rounding.round_row(vector(row), values + (row - rows.first) * code_.width);
    }
    std::array<std::uint8_t, kRowsAtOnce> nearest;
    for (std::size_t subspace = 0; subspace < code_.subspaces; ++subspace) {
      const std::byte* points = values + subspace * 4 * code_.subspace_words;
      kernels_.assign(tables.of(subspace), tables.dim(),
                      reinterpret_cast<const std::int8_t*>(points), code_.width, rows.size(),
                      nearest.data());
      for (std::size_t row = rows.first; row < rows.last; ++row) {
        code(row)[subspace] = std::byte{nearest[row - rows.first]};
      }
    }
    for (std::size_t row = rows.first; row < rows.last; ++row) {
      factors(row) = rounding.measure_code(code(row), factors(row).length);
    }
  }

  const compute::QuantizeArgs& args_;
  compute::Context context_;
  const Kernels& kernels_ = best_kernels();
  const CodeView& code_;
  std::size_t code_bytes_;
  bool seeks_centroids_;
  Tasks tasks_;
  Buffer scratch_;
};

}  // namespace

void quantize(const compute::QuantizeArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  Job(args, context).run();
}

}  // namespace nearfield::cpu
