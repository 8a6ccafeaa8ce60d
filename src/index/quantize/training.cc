#include "index/quantize/training.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "compute/quantizing.h"
#include "index/quantize/kmeans.h"
#include "runtime/call.h"

namespace nearfield::index {
namespace {

using compute::Codebook;
using compute::CodeView;
using compute::kCentroids;

constinit std::atomic<std::size_t> enough_to_train{kEnoughToTrain};

/// Whether the sample has enough distinct rows to be typical of later ones.
bool has_variety(const Sample& sample) {
  const std::size_t enough = std::clamp<std::size_t>(sample.size() / 2, 2, kCentroids);
  std::unordered_set<std::string_view> seen;
  for (std::size_t row = 0; row < sample.size() && seen.size() < enough; ++row) {
    seen.emplace(reinterpret_cast<const char*>(sample.row(row)), sample.dim() * sizeof(float));
  }
  return seen.size() == enough;
}

/// `values` must not be empty.
double percentile(std::vector<double> values, std::size_t hundredths) {
  const auto rank = static_cast<std::ptrdiff_t>((values.size() - 1) * hundredths / 100);
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

/// Each row's distance from the *middle*: the per-column median of a few rows, which outliers
/// cannot move.
std::vector<double> distances_from_middle(const Sample& sample) {
  const std::size_t dim = sample.dim();
  std::vector<double> column(std::min<std::size_t>(sample.size(), 63));
  std::vector<double> middle(dim);
  for (std::size_t col = 0; col < dim && !column.empty(); ++col) {
    for (std::size_t i = 0; i < column.size(); ++i) {
      column[i] = sample.row(i * sample.size() / column.size())[col];
    }
    middle[col] = percentile(column, 50);
  }
  std::vector<double> distances(sample.size());
  for (std::size_t row = 0; row < sample.size(); ++row) {
    double squares = 0;
    for (std::size_t col = 0; col < dim; ++col) {
      const double value = sample.row(row)[col] - middle[col];
      squares += value * value;
    }
    distances[row] = std::sqrt(squares);
  }
  return distances;
}

/// The distance from the middle that 90% of the rows are within; 0 if all rows are equal.
double spread_of(std::vector<double> distances) {
  std::erase(distances, 0.0);  // Copies of a placeholder row say nothing about the spread.
  return distances.empty() ? 0 : percentile(std::move(distances), 90);
}

/// Codes are ranked by squared distances, which for rows this close underflow a float32.
void refuse_if_too_close(const compute::RowFormat& format, double spread) {
  constexpr double kLeastSpread = 1e-19;
  if (format.metric == Metric::kEuclidean && spread > 0 && spread < kLeastSpread) {
    refuse("the rows are within ", spread, " of their middle, which is too close together for ",
           to_string(format.storage), " storage without originals; scale them, or keep originals");
  }
}

/// The mean, without rows so far out that they would drag it away from all the others.
std::vector<double> mean_of(const Sample& sample, std::span<const double> distances,
                            double spread) {
  constexpr double kFar = 32;
  std::vector<double> mean(sample.dim());
  std::size_t count = 0;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    if (distances[row] > kFar * spread) {
      continue;
    }
    ++count;
    for (std::size_t col = 0; col < mean.size(); ++col) {
      mean[col] += sample.row(row)[col];
    }
  }
  for (double& sum : mean) {
    sum /= static_cast<double>(std::max<std::size_t>(count, 1));
  }
  return mean;
}

struct Summary {
  explicit Summary(const Sample& sample) {
    const std::vector<double> distances = distances_from_middle(sample);
    spread = spread_of(distances);
    mean = mean_of(sample, distances, spread);
  }

  double spread;
  std::vector<double> mean;
};

/// A codebook's centre, column by column.
std::vector<double> centre_in(const CodeView& code) {
  std::vector<double> centre(code.dim);
  for (std::uint32_t slot = 0; slot < code.width; ++slot) {
    if (const std::uint32_t col = code.column(slot); col < code.dim) {
      centre[col] = code.centre(slot);
    }
  }
  return centre;
}

/// The stretch (see compute/codes.h) that minimises the error for queries like the rows. That
/// error is the product of the lengths of a shrunk query and a stretched residual.
float stretch_for(const CodeView& code, const Sample& sample) {
  if (!code.can_be_stretched()) {
    return 1;
  }
  double row_squares = 0;
  double residual_squares = 0;
  const std::vector<double> centre = centre_in(code);
  for (std::size_t row = 0; row < sample.size(); ++row) {
    const double along = std::inner_product(centre.begin(), centre.end(), sample.row(row), 0.0);
    row_squares += along * along;
    residual_squares += (along - code.centre_squares) * (along - code.centre_squares);
  }
  const double best = residual_squares > 0 ? std::pow(row_squares / residual_squares, 0.25) : 1;
  return static_cast<float>(std::clamp(best, 1.0, double{compute::kMostStretch}));
}

/// The greatest gain at which 99% of the rows have no value clipped.
float gain_for(const CodeView& code, const Sample& sample) {
  std::vector<double> peaks;
  std::vector<float> scratch(code.width);
  const compute::Quantizer<compute::SingleThread> quantizer(code, scratch.data());
  for (std::size_t row = 0; row < sample.size(); ++row) {
    if (quantizer.load_row(sample.row(row)) > 0) {
      const double squares =
          std::inner_product(scratch.begin(), scratch.end(), scratch.begin(), 0.0);
      peaks.push_back(1 / std::sqrt(squares));
    }
  }
  return static_cast<float>(compute::kLargestValue /
                            (peaks.empty() ? 1 : percentile(std::move(peaks), 99)));
}

/// The gain for normally distributed values, clipping at four standard deviations.
float usual_gain(std::size_t dim) {
  return compute::kLargestValue * std::max(1.0F, std::sqrt(static_cast<float>(dim)) / 4);
}

}  // namespace

bool is_enough_to_train(std::size_t rows) noexcept { return rows >= enough_to_train; }
void set_enough_to_train(std::size_t rows) noexcept { enough_to_train = rows; }

std::shared_ptr<const Codebook> train_codebook(compute::Device& device, compute::RowFormat format,
                                               const Sample& sample, bool drops_originals,
                                               Cancellation& cancellation) {
  const Summary summary(sample);
  if (drops_originals) {
    refuse_if_too_close(format, summary.spread);
  }
  const bool is_varied = has_variety(sample);
  const auto book = std::make_shared<Codebook>();
  format.codebook = book;
  book->trained_rows = static_cast<std::uint32_t>(sample.population());
  book->is_final = drops_originals || (is_enough_to_train(sample.population()) && is_varied);
  book->words.resize(format.code_view().book_words());
  const auto code = [&] { return format.code_view(book->words.data()); };
  for (std::uint32_t slot = 0; slot < code().width; ++slot) {
    const std::uint32_t col = code().column(slot);
    const float value = col < format.dim ? static_cast<float>(summary.mean[col]) : 0.0F;
    book->words[slot] = bits_as<std::uint32_t>(value);
    book->centre_squares += value * value;
  }
  book->stretch = stretch_for(code(), sample);
  if (format.storage == Storage::kPq && sample.size() > 0) {
    book->gain = is_varied ? gain_for(code(), sample) : usual_gain(format.dim);
    runtime::Call call(device, std::nullopt, cancellation);
    learn_centroids(call, format, *book, sample, /*keeps_zero=*/is_varied);
  }
  return book;
}

std::shared_ptr<const Codebook> with_stretch(const compute::RowFormat& format,
                                             const Sample& sample) {
  const auto book = std::make_shared<Codebook>(*format.codebook);
  book->stretch = stretch_for(format.code_view(book->words.data()), sample);
  return book;
}

bool is_outgrown(const Codebook& codebook, std::size_t rows) noexcept {
  const std::size_t trained = codebook.trained_rows;
  return !codebook.is_final &&
         (rows > 2 * trained || (is_enough_to_train(rows) && !is_enough_to_train(trained)));
}

bool is_due_for_drift_test(const Codebook& codebook, std::size_t before,
                           std::size_t after) noexcept {
  const std::size_t trained = std::max(codebook.trained_rows, 1U);
  return codebook.is_final && std::bit_width(after / trained) > std::bit_width(before / trained);
}

bool has_drifted(const compute::RowFormat& format, const Sample& sample) {
  // A shift of this share of the spread makes the residuals 1% longer.
  constexpr double kHarmlessShift = 0.125;
  const Summary summary(sample);
  const std::vector<double> centre = centre_in(format.code_view(format.codebook->words.data()));
  double squares = 0;
  for (std::size_t col = 0; col < centre.size(); ++col) {
    squares += (summary.mean[col] - centre[col]) * (summary.mean[col] - centre[col]);
  }
  return std::sqrt(squares) > kHarmlessShift * summary.spread;
}

}  // namespace nearfield::index
