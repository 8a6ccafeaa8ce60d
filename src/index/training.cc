// Centroids come from Lloyd's algorithm in each subspace. Its costly step, finding each point's
// nearest centroid, is the device's own encoding. The means are sums of integers on the host.
#include "index/training.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <random>
#include <set>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/parallel.h"
#include "compute/quantizing.h"
#include "index/layout.h"
#include "runtime/call.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using compute::Buffer;
using compute::Codebook;
using compute::CodeView;
using compute::kCentroids;

constinit std::atomic<std::size_t> enough_to_train{kEnoughToTrain};

/// Good rows on the host, as QuantizeArgs takes them.
class Sample {
 public:
  Sample(const compute::RowFormat& format, std::span<const MatrixView> rows, std::size_t total,
         runtime::Call& host)
      : stride_(compute::query_stride(format.dim)) {
    // In short runs, since each may have to come from a GPU.
    constexpr std::size_t kRun = 32;
    constexpr std::size_t kMostFloats = std::size_t{32} << 20;
    const std::size_t wanted =
        std::min({total, kMostFloats / stride_,
                  std::size_t{format.storage == Storage::kPq ? 32'768U : 4096U}});
    const std::size_t runs = ceil_div(wanted, kRun);
    values_.reserve(runs * kRun * stride_);
    std::size_t run = 0;
    std::size_t start = 0;  // Of the view, among all rows.
    for (const MatrixView& given : rows) {
      const bool is_by_columns = std::abs(given.col_stride) > std::abs(given.row_stride);
      const MatrixView view = is_by_columns ? host.to_host(given) : given;
      const std::size_t end = start + view.rows;
      for (; run < runs; ++run) {
        const std::size_t first = run * total / runs;
        const std::size_t last = std::min(first + kRun, (run + 1) * total / runs);
        const std::size_t from = std::clamp(first, start, end);
        add(format, host.to_host(view.slice(from - start, std::clamp(last, start, end) - from)),
            host);
        if (last > end) {
          break;  // The run goes on in the next view.
        }
      }
      start = end;
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return values_.size() / stride_; }
  [[nodiscard]] const float* row(std::size_t index) const { return &values_[index * stride_]; }
  [[nodiscard]] MatrixView view() const { return MatrixView::of(values_.data(), size(), stride_); }

 private:
  void add(const compute::RowFormat& format, const MatrixView& rows, runtime::Call& host) {
    if (rows.rows == 0) {
      return;
    }
    const runtime::Call::Step step(host);
    const bool is_cosine = format.metric == Metric::kCosine;
    const Buffer vectors = host.scratch<float>(rows.rows * stride_);
    const Buffer norms = host.scratch<float>(rows.rows);
    host.queue().encode(
        {.source = host.input(rows),
         .encoding = {.normalize = is_cosine, .reject_zero = is_cosine, .is_for_codes = !is_cosine},
         .vectors = vectors,
         .stride = stride_ * sizeof(float),
         .norms = norms},
        host.context());
    for (std::size_t row = 0; row < rows.rows; ++row) {
      if (const float* vector = vectors.host<float>() + row * stride_;
          !std::isnan(norms.host<float>()[row])) {
        values_.insert(values_.end(), vector, vector + stride_);
      }
    }
  }

  std::size_t stride_;
  std::vector<float> values_;
};

/// Whether it has enough different rows to say what later ones will be like.
bool has_variety(const Sample& sample, std::size_t dim) {
  const std::size_t enough = std::clamp<std::size_t>(sample.size() / 2, 2, kCentroids);
  std::unordered_set<std::string_view> seen;
  for (std::size_t row = 0; row < sample.size() && seen.size() < enough; ++row) {
    seen.emplace(reinterpret_cast<const char*>(sample.row(row)), dim * sizeof(float));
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
std::vector<double> distances_from_middle(const Sample& sample, std::size_t dim) {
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

/// The mean, without rows so far out that they would drag it away from all the others.
std::vector<double> centre_of(const Sample& sample, std::size_t dim) {
  constexpr double kFar = 32;
  const std::vector<double> distances = distances_from_middle(sample, dim);
  std::vector<double> apart = distances;
  std::erase(apart, 0.0);  // Placeholders say nothing of the spread.
  const double limit = apart.empty() ? 0 : kFar * percentile(std::move(apart), 90);

  std::vector<double> mean(dim);
  std::size_t count = 0;
  for (std::size_t row = 0; row < sample.size(); ++row) {
    if (distances[row] > limit) {
      continue;
    }
    ++count;
    for (std::size_t col = 0; col < dim; ++col) {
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

class Clustering {
 public:
  /// The format's codebook is `book`, which has its centre and its gain.
  Clustering(const compute::RowFormat& format, Codebook& book, const Sample& sample)
      : format_(format),
        code_(format.code_view(book.words.data())),
        centroids_(book.words.data() + code_.width),
        sample_(sample),
        points_(sample.size() * code_.width),
        nearest_(sample.size() * format.padded_bytes()) {
    std::vector<float> scratch(code_.width);
    const compute::Quantizer<compute::Soloist> quantizer(code_, scratch.data());
    for (std::size_t point = 0; point < sample.size(); ++point) {
      quantizer.round_row(sample.row(point), &points_[point * code_.width]);
    }
    for (std::uint32_t subspace = 0; subspace < code_.subspaces; ++subspace) {
      for (std::uint32_t centroid = 0; centroid < kCentroids; ++centroid) {
        move_to_point(subspace, centroid, centroid * sample.size() / kCentroids);
      }
    }
  }

  void run(runtime::Call& call) {
    constexpr std::size_t kRounds = 16;
    for (std::size_t round = 0; round < kRounds && sample_.size() > kCentroids; ++round) {
      assign(call);
      parallel_for(code_.subspaces, thread_count(), call.cancellation(),
                   [&](std::size_t subspace, std::size_t /*worker*/) {
                     move_to_means(static_cast<std::uint32_t>(subspace), round);
                   });
    }
  }

  /// Scatters the centroids that repeat another, for the sake of rows unlike the sample. Those at
  /// zero go too, unless `keeps_zero`: a code of nothing else stands for the centre.
  void scatter_spares(bool keeps_zero) const {
    for (std::uint32_t subspace = 0; subspace < code_.subspaces; ++subspace) {
      std::minstd_rand engine(subspace + 1);
      std::vector<std::uint32_t> words(code_.subspace_words);
      std::set<std::vector<std::uint32_t>> seen;
      if (!keeps_zero) {
        seen.insert(words);
      }
      for (std::uint32_t centroid = 0; centroid < kCentroids; ++centroid) {
        for (std::size_t word = 0; word < words.size(); ++word) {
          words[word] = word_of(subspace, centroid, word);
        }
        if (!seen.insert(words).second) {
          move_at_random(subspace, centroid, engine);
        }
      }
    }
  }

 private:
  [[nodiscard]] std::uint32_t& word_of(std::uint32_t subspace, std::uint32_t centroid,
                                       std::size_t word) const {
    return centroids_[(std::size_t{subspace} * code_.subspace_words + word) * kCentroids +
                      centroid];
  }
  [[nodiscard]] const std::byte* part_of(std::size_t point, std::uint32_t subspace) const {
    return &points_[point * code_.width + std::size_t{4} * subspace * code_.subspace_words];
  }

  void move_to_point(std::uint32_t subspace, std::uint32_t centroid, std::size_t point) const {
    for (std::size_t word = 0; word < code_.subspace_words; ++word) {
      word_of(subspace, centroid, word) = compute::word_at(part_of(point, subspace), word);
    }
  }

  /// Its values are bell-shaped, and as large as those of a point. Padding stays zero.
  void move_at_random(std::uint32_t subspace, std::uint32_t centroid,
                      std::minstd_rand& engine) const {
    const auto uniform = [&] { return static_cast<std::int32_t>(engine() % 2049) - 1024; };
    const float scale = code_.gain / std::sqrt(static_cast<float>(code_.dim)) / 1024;
    const std::uint32_t slots = 4 * code_.subspace_words;
    for (std::uint32_t i = 0; i < slots; ++i) {
      const auto bell = static_cast<float>(uniform() + uniform() + uniform());
      const bool is_padding = code_.column(subspace * slots + i) >= code_.dim;
      shift_in(word_of(subspace, centroid, i / 4), is_padding ? 0 : scale * bell);
    }
  }

  /// Four of these fill a word.
  static void shift_in(std::uint32_t& word, float value) {
    word = word >> 8 | std::uint32_t{static_cast<std::uint8_t>(compute::round_value(value))} << 24;
  }

  void assign(runtime::Call& call) {
    const auto table = call.device().make_table(format_, {}, call.queue());
    call.keep(table);
    const MatrixView all = sample_.view();
    const std::size_t step = ceil_div(kUploadBytes / 4, all.cols * sizeof(float));
    for (std::size_t first = 0; first < all.rows; first += step) {
      const runtime::Call::Step scope(call);
      const std::size_t count = std::min(step, all.rows - first);
      const std::size_t bytes = format_.padded_bytes();
      const Buffer codes = call.scratch(count * bytes);
      call.queue().quantize({.table = table.get(),
                             .vectors = call.input(all.slice(first, count)).buffer,
                             .count = static_cast<std::uint32_t>(count),
                             .codes = codes,
                             .norms = call.scratch<compute::Factors>(count)},
                            call.context());
      call.queue().copy(call.output(&nearest_[first * bytes], count * bytes, Location{}), codes);
      call.finish();
    }
  }

  void move_to_means(std::uint32_t subspace, std::size_t round) const {
    const std::size_t dim = std::size_t{4} * code_.subspace_words;
    const std::size_t bytes = format_.padded_bytes();
    std::vector<std::int32_t> sums(kCentroids * dim);
    std::vector<std::int32_t> counts(kCentroids);
    for (std::size_t point = 0; point < sample_.size(); ++point) {
      const std::size_t centroid = nearest_[point * bytes + subspace];
      const auto* values = reinterpret_cast<const std::int8_t*>(part_of(point, subspace));
      ++counts[centroid];
      for (std::size_t i = 0; i < dim; ++i) {
        sums[centroid * dim + i] += values[i];
      }
    }
    for (std::uint32_t centroid = 0; centroid < kCentroids; ++centroid) {
      if (counts[centroid] == 0) {  // It tries its luck at some other point.
        constexpr std::size_t kPrime = 2'654'435'761;
        move_to_point(subspace, centroid,
                      (round * kCentroids + centroid) * kPrime % sample_.size());
        continue;
      }
      for (std::size_t i = 0; i < dim; ++i) {
        shift_in(word_of(subspace, centroid, i / 4), static_cast<float>(sums[centroid * dim + i]) /
                                                         static_cast<float>(counts[centroid]));
      }
    }
  }

  const compute::RowFormat& format_;
  CodeView code_;
  std::uint32_t* centroids_;
  const Sample& sample_;
  std::vector<std::byte> points_;
  std::vector<std::uint8_t> nearest_;
};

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
  const std::vector<double> centre = centre_of(sample, format.dim);
  const bool is_varied = has_variety(sample, format.dim);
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
    Clustering clustering(format, *book, sample);
    clustering.run(call);
    clustering.scatter_spares(/*keeps_zero=*/is_varied);
  }
  return book;
}

}  // namespace nearfield::index
