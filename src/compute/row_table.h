#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/portable.h"
#include "compute/buffer.h"
#include "compute/codes.h"
#include "compute/sketch.h"
#include "nearfield/matrix_view.h"
#include "nearfield/types.h"

namespace nearfield::compute {

/// Rows that nearfield stores start at a multiple of this many bytes and are padded with zeros to
/// the next one.
inline constexpr std::size_t kRowAlignment = 16;

/// Whether a lower score is better. Kernels rank by the merit, which is then the negated score.
[[nodiscard]] constexpr bool is_distance(Metric metric) noexcept {
  return metric == Metric::kEuclidean || metric == Metric::kHamming;
}

/// How much each element of a vector adds to the dimension that users give and see.
[[nodiscard]] constexpr std::uint32_t dims_per_element(Metric metric) noexcept {
  return metric == Metric::kHamming ? 8 : 1;
}

[[nodiscard]] constexpr DType dtype_for(Storage storage) noexcept {
  return storage == Storage::kF16 ? DType::kF16 : DType::kF32;
}

/// The stride of encoded queries, in floats.
NEARFIELD_PORTABLE constexpr std::uint32_t query_stride(std::uint32_t dim) {
  return round_up(dim, 16);
}

struct RowFormat {
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  std::uint32_t dim = 0;        ///< The elements of a vector. Under Hamming, those are bytes.
  std::uint32_t subspaces = 0;  ///< For pq.
  std::shared_ptr<const Codebook> codebook{};  ///< Set for quantized storage.
  std::optional<bool> sketch{};  ///< As CorpusOptions::sketch. A table says whether it has one.

  [[nodiscard]] bool is_coded() const noexcept { return is_compressed(storage); }
  /// Whether rows are codes that only approximate their vectors. Those of Hamming are exact.
  [[nodiscard]] bool is_quantized() const noexcept {
    return is_coded() && metric != Metric::kHamming;
  }
  /// The dimension that users give and see, which under Hamming counts bits.
  [[nodiscard]] std::uint32_t public_dim() const noexcept { return dim * dims_per_element(metric); }

  /// For compressed storage. `book` is the device's copy of the codebook's words.
  [[nodiscard]] CodeView code_view(const std::uint32_t* book = nullptr) const noexcept {
    const std::uint32_t subspace_words = subspaces > 0 ? ceil_div(ceil_div(dim, subspaces), 4) : 0;
    const std::uint32_t values = subspaces > 0 ? 4 * subspace_words * subspaces : public_dim();
    return {.kind = storage,
            .metric = metric,
            .dim = dim,
            .width = round_up(values, storage == Storage::kBit ? 128 : 16),
            .subspaces = subspaces,
            .subspace_words = subspace_words,
            .gain = codebook ? codebook->gain : 0,
            .centre_squares = codebook ? codebook->centre_squares : 0,
            .stretch = codebook ? codebook->stretch : 1,
            .book = book};
  }
  [[nodiscard]] CodeView host_code_view() const noexcept {
    return code_view(codebook ? codebook->words.data() : nullptr);
  }

  /// The stride of encoded queries or, for compressed storage, of targets, in floats.
  [[nodiscard]] std::uint32_t target_stride() const noexcept {
    return query_stride(is_coded() ? code_view().target_words() : dim);
  }

  [[nodiscard]] std::size_t norm_bytes() const noexcept {
    return is_coded() ? sizeof(Factors) : sizeof(float);
  }
  [[nodiscard]] std::size_t row_bytes() const noexcept {
    switch (storage) {
      case Storage::kInt8:
        return dim;
      case Storage::kPq:
        return subspaces;
      case Storage::kBit:
        return metric == Metric::kHamming ? dim : round_up(dim, 128) / 8;
      default:
        return dim * size_of(dtype_for(storage));
    }
  }
  [[nodiscard]] std::size_t padded_bytes() const noexcept {
    return round_up(row_bytes(), kRowAlignment);
  }
};

struct SketchProgress;

/// Consecutive rows in one allocation. A block has at least one row.
struct Block {
  Buffer vectors{};
  /// A float for each row: its Euclidean length, or NaN if the row is bad. A code has Factors.
  Buffer norms{};
  std::uint32_t first_row = 0;
  std::uint32_t rows = 0;
  std::size_t stride = 0;  ///< Bytes from one row to the next.
  /// Whether rows are aligned and padded to kRowAlignment. Adopted ones may not be: then only their
  /// elements are aligned, and nothing past a row's end may be read.
  bool padded = true;
  /// Optional: the rows' sketch, with room for `sketch_capacity` of them. In a table, either all
  /// blocks have one, with the same centre, or none has.
  Buffer sketch{};
  std::uint32_t sketch_capacity = 0;
  /// Set if the sketch is made lazily, as it is on the CPU. See sketch_progress.h.
  std::shared_ptr<SketchProgress> sketch_progress{};
};

/// The most device memory that a table of several blocks takes to describe each one.
inline constexpr std::size_t kTableBytesPerBlock = 256;

/// The rows of one segment on one device. Immutable. A back end may derive from it to add what its
/// kernels need.
class RowTable {
 public:
  RowTable(RowFormat format, std::vector<Block> blocks)
      : format_(std::move(format)), blocks_(std::move(blocks)) {}
  RowTable(const RowTable&) = delete;
  RowTable& operator=(const RowTable&) = delete;
  virtual ~RowTable() = default;

  [[nodiscard]] const RowFormat& format() const noexcept { return format_; }
  [[nodiscard]] const std::vector<Block>& blocks() const noexcept { return blocks_; }
  [[nodiscard]] std::uint32_t rows() const noexcept {
    return blocks_.empty() ? 0 : blocks_.back().first_row + blocks_.back().rows;
  }

  [[nodiscard]] bool has_sketch() const noexcept {
    return !blocks_.empty() && blocks_.front().sketch;
  }

  /// The same table without its sketch. Takes no device memory, since that has run short. Null on a
  /// device that makes no sketches.
  [[nodiscard]] virtual std::shared_ptr<const RowTable> without_sketch() const { return nullptr; }

  /// Device memory that the table takes besides its blocks and their sketches.
  [[nodiscard]] virtual std::size_t overhead() const noexcept { return 0; }

 protected:
  [[nodiscard]] std::vector<Block> blocks_without_sketch() const {
    std::vector<Block> plain = blocks_;
    for (Block& block : plain) {
      block.sketch = {};
      block.sketch_progress = nullptr;
    }
    return plain;
  }

 private:
  RowFormat format_;
  std::vector<Block> blocks_;
};

}  // namespace nearfield::compute
