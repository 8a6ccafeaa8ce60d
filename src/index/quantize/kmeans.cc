// Centroids come from Lloyd's algorithm in each subspace. Its costly step, finding each point's
// nearest centroid, is the device's own encoding. The means are sums of integers on the host.
#include "index/quantize/kmeans.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <vector>

#include "base/parallel.h"
#include "compute/quantizing.h"
#include "index/segment/block.h"

namespace nearfield::index {
namespace {

using compute::Buffer;
using compute::Codebook;
using compute::CodeView;
using compute::kCentroids;

class KMeans {
 public:
  KMeans(const compute::RowFormat& format, Codebook& book, const Sample& sample)
      : format_(format),
        code_(format.code_view(book.words.data())),
        centroids_(book.words.data() + code_.width),
        sample_(sample),
        points_(sample.size() * code_.width),
        nearest_(sample.size() * format.padded_bytes()) {
    std::vector<float> scratch(code_.width);
    const compute::Quantizer<compute::SingleThread> quantizer(code_, scratch.data());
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

  /// Scatters the centroids that repeat another and, unless `keeps_zero`, those at zero.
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

  /// Draws roughly normal values, at the scale of the points. Padding stays zero.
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

  /// Rounds a value to int8 and shifts it into the word. Four calls fill the word.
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
      if (counts[centroid] == 0) {  // Restart an empty cluster at a pseudo-random point.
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

void learn_centroids(runtime::Call& call, const compute::RowFormat& format, Codebook& book,
                     const Sample& sample, bool keeps_zero) {
  KMeans kmeans(format, book, sample);
  kmeans.run(call);
  kmeans.scatter_spares(keeps_zero);
}

}  // namespace nearfield::index
