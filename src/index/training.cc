#include "index/training.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/log.h"
#include "index/clustering.h"
#include "index/sample.h"
#include "runtime/call.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using compute::Codebook;
using compute::CodeView;
using compute::kCentroids;

constinit std::atomic<std::size_t> enough_to_train{kEnoughToTrain};

/// Whether it has enough different rows to say what later ones will be like.
bool has_variety(const Sample& sample) {
  const std::size_t enough = std::clamp<std::size_t>(sample.size() / 2, 2, kCentroids);
  std::unordered_set<std::string_view> seen;
  for (std::size_t row = 0; row < sample.size() && seen.size() < enough; ++row) {
    seen.emplace(reinterpret_cast<const char*>(sample.row(row)), sample.dim() * sizeof(float));
  }
  return seen.size() == enough;
}

/// The one that so many hundredths of the values, which must be some, do not exceed.
double percentile(std::vector<double> values, std::size_t hundredths) {
  const auto rank = static_cast<std::ptrdiff_t>((values.size() - 1) * hundredths / 100);
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

/// Each row's from a point that outliers cannot move: the median of each column in a few rows.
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

/// The distance from the middle that most rows are within; 0 if all are alike.
double spread_of(std::vector<double> distances) {
  std::erase(distances, 0.0);  // Placeholders say nothing of the spread.
  return distances.empty() ? 0 : percentile(std::move(distances), 90);
}

/// Codes are ranked by squared distances, which for rows this close underflow a float32.
void warn_if_too_close(const compute::RowFormat& format, double spread) {
  constexpr double kLeastSpread = 1e-19;
  if (format.metric == Metric::kEuclidean && spread > 0 && spread < kLeastSpread) {
    write_log(
        LogLevel::kWarning,
        concat("rows within ", spread, " of their middle are too close together for ",
               to_string(format.storage), " storage to rank; scale them, or use f32 storage"));
  }
}

/// The mean, without rows so far out that they would drag it away from all the others.
std::vector<double> centre_of(const Sample& sample, std::span<const double> distances,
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

/// The greatest at which all but a hundredth of the rows have no value cut off.
float gain_for(const Sample& sample, std::span<const double> centre) {
  std::vector<double> peaks;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    double squares = 0;
    double largest = 0;
    for (std::size_t col = 0; col < centre.size(); ++col) {
      const double value = sample.row(row)[col] - centre[col];
      squares += value * value;
      largest = std::max(largest, std::abs(value));
    }
    if (squares > 0) {
      peaks.push_back(largest / std::sqrt(squares));
    }
  }
  std::ranges::sort(peaks);
  return static_cast<float>(compute::kLargestValue /
                            (peaks.empty() ? 1 : peaks[peaks.size() * 99 / 100]));
}

/// One that suits bell-shaped values, up to four standard deviations.
float usual_gain(std::size_t dim) {
  return compute::kLargestValue * std::max(1.0F, std::sqrt(static_cast<float>(dim)) / 4);
}

}  // namespace

bool is_enough_to_train(std::size_t rows) noexcept { return rows >= enough_to_train; }
void set_enough_to_train(std::size_t rows) noexcept { enough_to_train = rows; }

std::shared_ptr<const Codebook> train_codebook(compute::Device& device, compute::RowFormat format,
                                               std::span<const MatrixView> rows,
                                               bool is_last_chance, std::optional<Stream> stream,
                                               Cancellation& cancellation) {
  std::size_t total = 0;
  for (const MatrixView& view : rows) {
    total += view.rows;
  }
  const Sample sample = [&] {
    runtime::Call host(runtime::cpu_device(), stream, cancellation);
    return Sample(format, rows, total, host);
  }();

  const auto book = std::make_shared<Codebook>();
  format.codebook = book;
  const CodeView code = format.code_view();
  const std::vector<double> distances = distances_from_middle(sample);
  const double spread = spread_of(distances);
  warn_if_too_close(format, spread);
  const std::vector<double> centre = centre_of(sample, distances, spread);
  const bool is_varied = has_variety(sample);
  book->trained_rows = static_cast<std::uint32_t>(total);
  book->is_final = is_last_chance || (is_enough_to_train(total) && is_varied);
  book->words.resize(code.book_words());
  for (std::uint32_t slot = 0; slot < code.width; ++slot) {
    const std::uint32_t col = code.column(slot);
    const float value = col < format.dim ? static_cast<float>(centre[col]) : 0.0F;
    book->words[slot] = bits_as<std::uint32_t>(value);
    book->centre_squares += value * value;
  }
  if (format.storage == Storage::kPq && sample.size() > 0) {
    book->gain = is_varied ? gain_for(sample, centre) : usual_gain(format.dim);
    runtime::Call call(device, std::nullopt, cancellation);
    learn_centroids(call, format, *book, sample, /*keeps_zero=*/is_varied);
  }
  return book;
}

}  // namespace nearfield::index
