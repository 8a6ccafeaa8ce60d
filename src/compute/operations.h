// The arguments of a device's operations. Every buffer is in memory that the device can reach, and
// the caller has checked every shape.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/elements.h"
#include "compute/buffer.h"
#include "compute/encoding.h"
#include "compute/ranking.h"
#include "compute/row_table.h"
#include "nearfield/profile.h"

namespace nearfield::compute {

/// A matrix of any type and strides. The buffer starts at row 0, column 0.
struct Matrix {
  Buffer buffer{};
  DType dtype = DType::kF32;
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t col_stride = 0;

  [[nodiscard]] static Matrix dense(const Buffer& buffer, DType dtype, std::size_t rows,
                                    std::size_t cols) {
    const auto element = static_cast<std::ptrdiff_t>(size_of(dtype));
    return {buffer, dtype, rows, cols, element * static_cast<std::ptrdiff_t>(cols), element};
  }
  /// With a negative row stride, the buffer's unsigned offset wraps around, as intended.
  [[nodiscard]] Matrix slice(std::size_t first, std::size_t count) const {
    return {buffer.from(first * row_stride), dtype, count, cols, row_stride, col_stride};
  }
  [[nodiscard]] Elements elements() const {
    return {buffer.address(), dtype, rows, cols, row_stride, col_stride};
  }
};

/// Checks rows, converts them and takes their norms. A bad row gets the norm NaN, and its stored
/// values are unspecified.
struct EncodeArgs {
  Matrix source{};
  Encoding encoding{};
  Buffer vectors{};        ///< Out, optional: the stored rows, each padded with zeros to `stride`.
  std::size_t stride = 0;  ///< Bytes, a multiple of kRowAlignment.
  Buffer norms{};          ///< Out: a float a row, the length of its stored values.
  Buffer status{};         ///< Out, optional: an int32 a row, kOk or kBadQuery.
  Buffer first_defect{};   ///< In and out, optional: the minimum DefectWord of the bad rows.
  std::uint64_t first_row = 0;  ///< Added to the row numbers in `first_defect`.
};

/// Encoded queries: float32, of unit length under cosine. On a GPU, they are in host-visible memory
/// only if the host has encoded and validated them. For a table of codes, `vectors` holds targets
/// (see codes.h) and `norms` their terms.
struct Queries {
  Buffer vectors{};  ///< Each padded with zeros to query_stride(dim) floats.
  Buffer norms{};    ///< A float each.
  Buffer status{};   ///< An int32 each. A query that is not kOk is not searched.
  std::uint32_t count = 0;
};

/// Quantizes valid encoded vectors, laid out as queries, into a compressed table's codes or
/// targets.
struct QuantizeArgs {
  const RowTable* table = nullptr;  ///< Only its format matters.
  Buffer vectors{};                 ///< As Queries::vectors.
  std::uint32_t count = 0;
  bool makes_targets = false;
  Buffer codes{};  ///< Out: padded rows, or targets at the format's target_stride.
  Buffer norms{};  ///< Out: Factors, or each target's term.
};

/// Sketches the rows of a block from `first` on. They are valid, and the sketch has its centre.
struct SketchArgs {
  const RowFormat* format = nullptr;
  const Block* block = nullptr;  ///< Its sketch changes.
  std::uint32_t first = 0;
};

/// A list of rows for each query, ascending. Rows may repeat, and kNoRow may pad a list's end. The
/// lists are in CSR form, unless queries share them.
struct RowLists {
  Buffer offsets{};  ///< uint64: where each query's list starts in `rows`. CSR form has one more.
  Buffer rows{};     ///< uint32.
  std::size_t longest = 0;
  Buffer shared_ends{};  ///< Only if queries share lists. Read it through `ends`.

  explicit operator bool() const noexcept { return static_cast<bool>(offsets); }

  /// The device's address of where each query's list ends in `rows`. Null if there are no lists.
  [[nodiscard]] const std::uint64_t* ends() const noexcept {
    return shared_ends || !offsets ? shared_ends.address<std::uint64_t>()
                                   : offsets.address<std::uint64_t>() + 1;
  }
};

/// Ranked results as in Neighbors. An operation writes every element, padding included.
struct Results {
  Buffer rows{};
  Buffer scores{};
  Buffer counts{};
  Buffer status{};
  std::size_t width = 0;  ///< Slots per query: the k that was asked for.

  [[nodiscard]] ResultSlots slots(bool lower_is_better) const {
    return {rows.address<std::int64_t>(),
            scores.address<float>(),
            counts.address<std::int64_t>(),
            status.address<std::int32_t>(),
            width,
            lower_is_better};
  }
  /// The results from this query on.
  [[nodiscard]] Results from(std::size_t query) const {
    return {rows.from(query * width * sizeof(std::int64_t)),
            scores.from(query * width * sizeof(float)), counts.from(query * sizeof(std::int64_t)),
            status.from(query * sizeof(std::int32_t)), width};
  }
};

/// Exact top-k: finds each query's best eligible rows by the direct score of compute/scoring.h, or
/// by code_merit. A row is *eligible* if it passes all of `mask`, `allow`, `exclude` and
/// `least_merit`. The table may be empty; there is at least one query.
struct ScanArgs {
  const RowTable* table = nullptr;
  Queries queries{};
  Buffer mask{};       ///< Optional: a bitmap of rows, in uint32 words.
  RowLists allow{};    ///< Optional. Only these rows are read.
  RowLists exclude{};  ///< Optional.
  float least_merit = -kInfinity;
  Buffer call_status{};  ///< Optional: an int32, the status of each query whose own is kOk.
  Results results{};
  ScanConfig config{};
  bool is_sparse = false;  ///< So few rows pass the mask that the others should not be read.
  /// No more rows than this pass the mask. A device may gather so few, and scan only those.
  std::uint32_t most_passing = kNoRow;
  /// The host has not seen the mask, which may pass far fewer rows. A device may count them.
  bool is_uncounted = false;
};

/// If more of the rows than this pass a mask, gathering them does not pay.
inline constexpr double kMostGatheredShare = 0.25;

/// Writes the direct score of every row for every query; NaN for a query that is not kOk.
struct ScoreArgs {
  const RowTable* table = nullptr;
  Queries queries{};
  Buffer scores{};  ///< Out: floats, queries x rows.
};

/// Consecutive ranges of rows: number i is from starts[i] up to starts[i + 1], and may be empty.
struct Ranges {
  Buffer starts{};                           ///< uint32, ascending.
  std::span<const std::uint32_t> on_host{};  ///< The same numbers.

  [[nodiscard]] std::uint32_t size() const noexcept {
    return static_cast<std::uint32_t>(on_host.size() - 1);
  }
};

/// MaxSim over f32 or f16 rows. A query is a range of vectors, and a *document* is a range of rows.
/// Their merit is the sum, over the query's vectors, of each one's best direct merit in the
/// document. No query is empty. The merits of one with a bad vector are unspecified.
struct MaxSimArgs {
  const RowTable* table = nullptr;
  Queries vectors{};
  Ranges queries{};
  Ranges documents{};
  /// Optional: int64 numbers of documents, a row for each query. Only those are scored, and -1
  /// gets NaN. Without them, every document gets an *upper bound* on its merit, from a GEMM.
  Matrix candidates{};
  Buffer mask{};    ///< For bounds, optional: a bitmap of documents. The others get NaN.
  Buffer merits{};  ///< Out: floats, queries x candidates or documents. NaN for an empty document.
};

/// Ranks each row of a float32 matrix as nearfield::topk does. It may have no columns.
struct SelectArgs {
  Matrix scores{};
  bool largest = true;
  Results results{};
};

/// Reads stored rows as float32: zeros for -1, and NaN for any other number out of range.
struct DecodeArgs {
  const RowTable* table = nullptr;
  Matrix rows{};           ///< Integers, taken row by row.
  bool normalize = false;  ///< Scale to unit length, as Encoding::scale does.
  Buffer vectors{};        ///< Out: `dim` floats for each element of `rows`.
  bool as_bytes = false;   ///< Under Hamming: write bytes instead, and zeros in place of NaN.
};

/// Sets or clears bits of a bitmap. Bits past `row_count` in its last word are unspecified.
struct MaskArgs {
  enum class Source : std::uint8_t {
    kRows,   ///< Integers. -1 is ignored.
    kFlags,  ///< One row of `row_count` bytes: the rows whose byte is not zero.
    kBits,   ///< One row of kU32 words: another bitmap, of any length, whose spare bits are zero.
  };

  Buffer bits{};  ///< In and out: uint32 words.
  std::uint32_t row_count = 0;
  Source kind = Source::kRows;
  Matrix source{};
  bool value = true;
  Buffer call_status{};  ///< Out, optional: set to kBadRowNumber if a number is out of range.
};

/// Makes RowLists from a matrix of integers with a row for each query. -1 becomes kNoRow, as does
/// any other number out of range, which also sets its query's status to kBadRowNumber.
struct ListArgs {
  Matrix source{};
  std::uint32_t row_count = 0;
  RowLists lists{};           ///< Out: every list has `source.cols` elements.
  Buffer status{};            ///< In and out: an int32 a query.
  bool skip_padding = false;  ///< Whether -1 sets its query's status to kSkipped.
};

}  // namespace nearfield::compute
