// Seeded test data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <ostream>
#include <random>
#include <span>
#include <vector>

#include "nearfield/matrix_view.h"
#include "nearfield/types.h"

namespace nearfield::test {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// A float32 matrix on the host.
class Vectors {
 public:
  Vectors(std::size_t rows, std::size_t dim, float value = 0);
  Vectors(std::initializer_list<std::initializer_list<float>> rows);
  /// Reads a host matrix of any type and strides.
  explicit Vectors(const MatrixView& source);

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t dim() const { return dim_; }
  [[nodiscard]] MatrixView view() const;
  [[nodiscard]] std::span<float> values() { return values_; }
  [[nodiscard]] std::span<const float> values() const { return values_; }
  [[nodiscard]] std::span<float> operator[](std::size_t row);
  [[nodiscard]] std::span<const float> operator[](std::size_t row) const;

  [[nodiscard]] Vectors slice(std::size_t first, std::size_t count) const;
  /// The rows with these numbers, and zeros for -1.
  [[nodiscard]] Vectors pick(std::span<const std::int64_t> rows) const;
  [[nodiscard]] Vectors followed_by(const Vectors& more) const;
  [[nodiscard]] Vectors scaled(float factor) const;
  [[nodiscard]] Vectors shifted(float offset) const;

  void set_row(std::size_t row, std::span<const float> values);

 private:
  std::size_t rows_;
  std::size_t dim_;
  std::vector<float> values_;
};

/// Row numbers on the host.
using RowNumbers = std::vector<std::int64_t>;

/// 0, 1, ... up to `count`.
[[nodiscard]] RowNumbers first_rows(std::size_t count);

/// The same seed gives the same data with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  [[nodiscard]] std::size_t below(std::size_t limit) { return engine_() % limit; }

  /// Bell-shaped around 0, with a standard deviation near 1.
  [[nodiscard]] Vectors vectors(std::size_t rows, std::size_t dim);
  [[nodiscard]] Vectors uniform(std::size_t rows, std::size_t dim, float low, float high);
  /// Whole numbers from `low` to `high`, whose scores are exact and often equal.
  [[nodiscard]] Vectors integers(std::size_t rows, std::size_t dim, int low, int high);
  /// Unsorted numbers below `limit`, with repeats and some -1.
  [[nodiscard]] RowNumbers row_numbers(std::size_t count, std::size_t limit);

 private:
  std::mt19937_64 engine_;
};

struct Format {
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
};

std::ostream& operator<<(std::ostream& stream, Format format);

inline constexpr std::array kMetrics{Metric::kCosine, Metric::kDot, Metric::kEuclidean};
inline constexpr std::array kStorages{Storage::kF32, Storage::kF16};
inline constexpr std::array<Format, 6> kFormats{{{Metric::kCosine, Storage::kF32},
                                                 {Metric::kDot, Storage::kF16},
                                                 {Metric::kEuclidean, Storage::kF32},
                                                 {Metric::kCosine, Storage::kF16},
                                                 {Metric::kDot, Storage::kF32},
                                                 {Metric::kEuclidean, Storage::kF16}}};

/// What a corpus of this format must store for float32 input.
[[nodiscard]] Vectors as_stored(const Vectors& input, Format format);

/// Each row scaled to unit length. Rows of zeros stay.
[[nodiscard]] Vectors normalized(const Vectors& input);

[[nodiscard]] double length(std::span<const float> row);

/// The values as another type, one row after another.
[[nodiscard]] std::vector<std::byte> converted(const Vectors& input, DType dtype);

/// Views of a dense matrix's memory, all of its width: in column order, reversed in either
/// direction, every other row, and one row repeated.
[[nodiscard]] std::vector<MatrixView> strided_views(const MatrixView& dense);

}  // namespace nearfield::test
