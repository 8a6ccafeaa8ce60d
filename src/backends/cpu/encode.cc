// Converts rows to their stored form, and back.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/row_batch.h"
#include "backends/cpu/table.h"
#include "backends/cpu/tasks.h"
#include "backends/cpu/values.h"
#include "compute/quantizing.h"
#include "nearfield/search.h"

namespace nearfield::cpu {
namespace {

using compute::Defect;

/// A row is passed over several times, though only once in memory.
constexpr std::size_t row_cost(std::size_t dim) { return dim * 2 * sizeof(float) + 256; }

/// Encodes rows on one thread.
class Encoder {
 public:
  /// The floats of scratch that an Encoder needs: room for a row as float32 and as Halves.
  [[nodiscard]] static std::size_t scratch_size(std::size_t dim) {
    return round_up(dim + ceil_div(dim, 2), kCacheLine / sizeof(float));
  }

  Encoder(const compute::EncodeArgs& args, float* scratch)
      : args_(args), source_(args.source.elements()), dim_(source_.cols), scratch_(scratch) {}

  /// Writes the row's vector, norm and status.
  [[nodiscard]] Defect encode(std::size_t row) const {
    const float* values = values_of(source_, row, {.last = dim_}, scratch_).data();
    Magnitude magnitude = kernels_.measure(values, dim_);
    for (std::size_t col = 0; args_.encoding.wants_bytes && col < dim_; ++col) {
      magnitude.largest = std::max(args_.encoding.magnitude(values[col]), magnitude.largest);
    }
    const Defect defect = args_.encoding.check(magnitude.squares, magnitude.largest);
    std::byte* vector = args_.vectors ? args_.vectors.address() + row * args_.stride : nullptr;
    float norm = NAN;
    std::size_t written = 0;
    if (defect == Defect::kNone) {
      norm = static_cast<float>(std::sqrt(store(values, magnitude.squares, vector)));
      written = dim_ * size_of(compute::dtype_for(args_.encoding.storage));
    }
    if (vector != nullptr) {
      std::memset(vector + written, 0, args_.stride - written);
    }
    args_.norms.address<float>()[row] = norm;
    if (args_.status) {
      args_.status.address<std::int32_t>()[row] = defect == Defect::kNone ? kOk : kBadQuery;
    }
    return defect;
  }

 private:
  /// Stores a good row at `vector`, unless that is null. Takes the sum of the squares of `values`,
  /// and returns that of the stored ones.
  double store(const float* values, double squares, std::byte* vector) const {
    const compute::Encoding& encoding = args_.encoding;
    bool changed = encoding.normalize;
    if (encoding.normalize) {
      kernels_.scale(values, dim_, encoding.scale(squares), scratch_);
      values = scratch_;
    }
    if (encoding.storage == Storage::kF16) {
      std::byte* halves =
          vector != nullptr ? vector : reinterpret_cast<std::byte*>(scratch_ + dim_);
      kernels_.narrow(values, dim_, reinterpret_cast<Half*>(halves));
      if (changed || source_.dtype != DType::kF16) {
        kernels_.widen(DType::kF16, halves, dim_, scratch_);
        changed = true;
      }
    } else if (vector != nullptr) {
      std::memmove(vector, values, dim_ * sizeof(float));
    }
    return changed ? kernels_.measure(scratch_, dim_).squares : squares;
  }

  const compute::EncodeArgs& args_;
  const Kernels& kernels_ = best_kernels();
  Elements source_;
  std::size_t dim_;
  float* scratch_;
};

void lower(compute::DefectWord& shared, compute::DefectWord word) {
  const std::atomic_ref<compute::DefectWord> least(shared);
  compute::DefectWord seen = least;
  while (word < seen && !least.compare_exchange_weak(seen, word)) {
  }
}

void decode_row(const compute::DecodeArgs& args, std::int64_t row, float* scratch, float* out) {
  const compute::RowFormat& format = args.table->format();
  if (row < 0 || row >= args.table->rows()) {
    std::fill_n(out, format.dim, row == -1 ? 0.0F : NAN);
    return;
  }
  const Kernels& kernels = best_kernels();
  const CpuTable& table = CpuTable::of(*args.table);
  const auto [vector, norm] = table.locate(static_cast<std::uint32_t>(row));
  if (format.is_coded()) {
    compute::Quantizer<compute::SingleThread>(table.code(), scratch)
        .decode_row(vector, {norm[0], norm[1]}, out);
  } else {
    kernels.widen(compute::dtype_for(format.storage), vector, format.dim, out);
  }
  if (args.normalize) {
    const double squares = kernels.measure(out, format.dim).squares;
    kernels.scale(out, format.dim, compute::Encoding{.normalize = true}.scale(squares), out);
  }
}

/// Copies a row's packed bits, or zeros if there is no such row.
void copy_bits(const CpuTable& table, std::int64_t row, std::byte* out) {
  if (row < 0 || row >= table.rows()) {
    std::memset(out, 0, table.format().dim);
  } else {
    std::memcpy(out, table.locate(static_cast<std::uint32_t>(row)).vector, table.format().dim);
  }
}

}  // namespace

void encode(const compute::EncodeArgs& args, compute::Context context) {
  const Tasks tasks({.queries = args.source.rows, .pair_cost = row_cost(args.source.cols)});
  const std::size_t scratch_size = Encoder::scratch_size(args.source.cols);
  const compute::Workspace::Scope scope(context.workspace);
  const compute::Buffer scratch = context.workspace.take<float>(tasks.workers() * scratch_size);
  tasks.run(context.cancellation, [&](Range rows, Range /*items*/, std::size_t worker) {
    const Encoder encoder(args, scratch.address<float>() + worker * scratch_size);
    for (std::size_t row = rows.first; row < rows.last; ++row) {
      const Defect defect = encoder.encode(row);
      if (defect != Defect::kNone && args.first_defect) {
        lower(*args.first_defect.address<compute::DefectWord>(),
              compute::defect_word(args.first_row + row, defect));
      }
    }
  });
}

void decode(const compute::DecodeArgs& args, compute::Context context) {
  const Elements rows = args.rows.elements();
  const std::size_t dim = args.table->format().dim;
  const Tasks tasks({.queries = rows.size(), .pair_cost = row_cost(dim)});
  const std::size_t width = CpuTable::of(*args.table).code().width;
  const compute::Workspace::Scope scope(context.workspace);
  const compute::Buffer scratch =
      width > 0 ? context.workspace.take<float>(tasks.workers() * width) : compute::Buffer();
  tasks.run(context.cancellation, [&](Range indices, Range /*items*/, std::size_t worker) {
    for (std::size_t index = indices.first; index < indices.last; ++index) {
      if (args.as_bytes) {
        copy_bits(CpuTable::of(*args.table), rows.integer(index),
                  args.vectors.address() + index * dim);
      } else {
        decode_row(args, rows.integer(index), scratch.address<float>() + worker * width,
                   args.vectors.address<float>() + index * dim);
      }
    }
  });
}

}  // namespace nearfield::cpu
