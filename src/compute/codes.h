// The layout and scoring of quantized rows (*codes*), shared by every back end.
//
// A row is a *centre*, which all rows share, plus a *residual*. Each kind of code stands for a
// vector of `width` small integers, its *values*, whose direction approximates the residual's:
//
//   int8   a byte for each value
//   pq     a byte for each subspace, which picks one of 256 centroids for its values
//   bit    a bit for each value, 1 or -1, of the residual after a random rotation
//
// A query is rounded to such values too. So every score comes from one integer dot product, which
// is the same on any device and in any order of summing. Under cosine, rows and queries have unit
// length.
//
// Under dot, the centre is not subtracted from a query, and the query's component along the centre
// would magnify the error of every code. So a residual is *stretched* along the centre before it is
// encoded, and a query is shrunk along it by the same factor. That leaves their dot product
// unchanged, and makes its error smaller.
//
// Under Hamming, nothing is approximated, and there is no codebook. A row's bits are its bit code,
// and a query's bits are its one plane. The product of their values is `width - 2 * distance`.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/portable.h"
#include "nearfield/types.h"

namespace nearfield::compute {

NEARFIELD_PORTABLE constexpr bool is_compressed(Storage storage) { return storage > Storage::kF16; }

inline constexpr std::uint32_t kCentroids = 256;
inline constexpr float kMostStretch = 32;
inline constexpr std::int32_t kLargestValue = 127;
/// For bit codes, a query is rounded to four bits a value, held as four bit planes. Its values are
/// the odd numbers from -15 to 15: sums of 1, 2, 4 and 8 with signs.
inline constexpr std::uint32_t kPlanes = 4;
inline constexpr std::int32_t kLargestPlanarValue = (1 << kPlanes) - 1;

/// What a compressed row has in place of a norm.
struct alignas(8) Factors {
  float length;  ///< The residual's length.
  float scale;   ///< Scales a dot product with the values to one with the residual.
};

/// The Factors of every row under Hamming.
NEARFIELD_PORTABLE constexpr Factors hamming_factors() { return {.length = 0, .scale = 1}; }

/// The header of a *target*: a query, or a stored row used as one, in the quantized form that codes
/// are scored against. The target's values follow and then, for bit codes, its bit planes.
struct alignas(16) TargetTerms {
  float scale;
  /// Under dot, the dot product with the centre; under Hamming, minus half the width; else minus
  /// half the residual's squared length.
  float term;
};
inline constexpr std::uint32_t kTermWords = sizeof(TargetTerms) / sizeof(std::uint32_t);

/// The quantizer's parameters, trained on the rows. Immutable.
struct Codebook {
  std::uint32_t trained_rows = 0;  ///< The corpus's size when it was trained.
  bool is_final = false;           ///< Whether that was enough rows that no retraining is needed.
  float gain = 0;                  ///< For pq: scales a unit-length residual to integer values.
  float centre_squares = 0;
  float stretch = 1;
  /// The centre, a float for each value; then, for pq, kCentroids words for each word of values.
  std::vector<std::uint32_t> words{};

  friend bool operator==(const Codebook&, const Codebook&) = default;
};

NEARFIELD_PORTABLE std::uint32_t word_at(const void* words, std::size_t index) {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return static_cast<const std::uint32_t*>(words)[index];
#else
  std::uint32_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(words) + index * sizeof(word), sizeof(word));
  return word;
#endif
}

/// A *word* is a uint32 that packs four int8 values.
NEARFIELD_PORTABLE std::int32_t value_in(std::uint32_t word, std::uint32_t index) {
  return static_cast<std::int8_t>(word >> (8 * index));  // NOLINT(*-signed-char-misuse)
}

/// `sum` plus the dot product of two words, as the dp4a instruction computes it.
NEARFIELD_PORTABLE std::int32_t add_product(std::uint32_t left, std::uint32_t right,
                                            std::int32_t sum) {
#if defined(__CUDA_ARCH__)
  return __dp4a(static_cast<int>(left), static_cast<int>(right), sum);
#else
  for (std::uint32_t i = 0; i < 4; ++i) {
    sum += value_in(left, i) * value_in(right, i);
  }
  return sum;
#endif
}

/// Expands four bits of a bit code into one word of values: 1 for a set bit, -1 for a clear one.
/// `byte` is the byte of the code that holds them.
NEARFIELD_PORTABLE std::uint32_t expand_bits(std::byte byte, std::uint32_t word) {
  const std::uint32_t bits = static_cast<std::uint8_t>(byte) >> (word % 2 * 4) & 0xFU;
  return ~((bits * 0x0020'4081U & 0x0101'0101U) * 0xFEU);
}

/// The shape of a table's codes, and the device address of its codebook.
struct CodeView {
  Storage kind;
  Metric metric;
  std::uint32_t dim;
  std::uint32_t width;           ///< Values per code: a multiple of 16, and for bit codes of 128.
  std::uint32_t subspaces;       ///< For pq.
  std::uint32_t subspace_words;  ///< Words per subspace, padded with zeros.
  float gain;
  float centre_squares;
  float stretch;
  const std::uint32_t* book;

  [[nodiscard]] bool can_be_stretched() const {
    return metric == Metric::kDot && centre_squares >= 0x1p-100F;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t words() const { return width / 4; }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t plane_words() const { return width / 32; }
  /// How many bit planes a target has.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t planes() const {
    if (kind != Storage::kBit) {
      return 0;
    }
    return metric == Metric::kHamming ? 1 : kPlanes;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t book_words() const {
    return width + (kind == Storage::kPq ? words() * kCentroids : 0);
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t target_words() const {
    return kTermWords + words() + planes() * plane_words();
  }

  /// The column that a value stands for, before any rotation; `dim` or more for padding.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t column(std::uint32_t slot) const {
    if (kind != Storage::kPq) {
      return slot;
    }
    // The first subspaces have one column more than the others.
    const std::uint32_t subspace = slot / (4 * subspace_words);
    const std::uint32_t offset = slot % (4 * subspace_words);
    const std::uint32_t longer = dim % subspaces;
    const std::uint32_t first =
        subspace * (dim / subspaces) + (subspace < longer ? subspace : longer);
    return offset < dim / subspaces + (subspace < longer ? 1 : 0) ? first + offset : dim;
  }

  [[nodiscard]] NEARFIELD_PORTABLE float centre(std::uint32_t slot) const {
    return bits_as<float>(book[slot]);
  }
  [[nodiscard]] NEARFIELD_PORTABLE const std::uint32_t* centroids(std::uint32_t word) const {
    return book + width + word * kCentroids;
  }

  /// The index of the byte of a pq or bit code from which a word of its values is expanded.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t byte_of(std::uint32_t word) const {
    if (kind == Storage::kBit) {
      return word / 2;
    }
    return subspace_words == 1 ? word : word / subspace_words;
  }

  /// One word of the values that a code stands for.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t expand(const std::byte* code,
                                                        std::uint32_t word) const {
    if (kind == Storage::kInt8) {
      return word_at(code, word);
    }
    const std::byte byte = code[byte_of(word)];
    return kind == Storage::kPq ? centroids(word)[static_cast<std::uint8_t>(byte)]
                                : expand_bits(byte, word);
  }

  /// The scale at which a code's values have the residual's length. For bit codes, `factors.scale`
  /// is greater, to make up for the angle between values and residual, as in Gao and Long's RaBitQ.
  [[nodiscard]] NEARFIELD_PORTABLE float decoding_scale(Factors factors) const {
    return kind == Storage::kBit ? factors.length / sqrtf(static_cast<float>(width))
                                 : factors.scale;
  }

  /// The terms of every target under Hamming, which turn a product into minus the distance.
  [[nodiscard]] NEARFIELD_PORTABLE TargetTerms hamming_terms() const {
    return {.scale = 0.5F, .term = -0.5F * static_cast<float>(width)};
  }

  /// One word of the target that stands for a stored row, for code_closeness.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t target_word(const std::byte* code, Factors factors,
                                                             std::uint32_t index) const {
    if (index >= kTermWords + words()) {
      return word_at(code, (index - kTermWords - words()) % plane_words());
    }
    if (index >= kTermWords) {
      return expand(code, index - kTermWords);
    }
    if (metric == Metric::kHamming) {
      return bits_as<std::uint32_t>(index == 0 ? hamming_terms().scale : hamming_terms().term);
    }
    const float scale =
        decoding_scale(factors) / (kind == Storage::kBit ? float{kLargestPlanarValue} : 1.0F);
    return bits_as<std::uint32_t>(index == 0 ? scale : -0.5F * factors.length * factors.length);
  }

  /// The dot product of a bit code and a target. `differences` is the sum of the code's Hamming
  /// distances from the target's planes, weighted by 1, 2, 4 and 8.
  [[nodiscard]] NEARFIELD_PORTABLE std::int32_t planar_product(std::uint32_t differences) const {
    return static_cast<std::int32_t>(width * ((1U << planes()) - 1) - 2 * differences);
  }
};

/// The merit (see ranking.h) of a row, given the dot product of its values and the target's. Never
/// NaN.
NEARFIELD_PORTABLE float code_merit(Metric metric, std::int32_t product, Factors row,
                                    TargetTerms target) {
  const float scaled = static_cast<float>(product) * row.scale;
  if (metric == Metric::kDot || metric == Metric::kHamming) {
    return fmaf(scaled, target.scale, target.term);
  }
  // Minus half the squared distance. For a duplicate of the query, it is 0 only up to rounding.
  float half = fmaf(scaled, target.scale, -0.5F * row.length * row.length) + target.term;
  half = half < 0x1p-20F * target.term ? half : 0.0F;
  if (metric == Metric::kEuclidean) {
    return -sqrtf(-2.0F * half);
  }
  return half > -2.0F ? 1.0F + half : -1.0F;
}

}  // namespace nearfield::compute
