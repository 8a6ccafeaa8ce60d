// k-means by Lloyd's algorithm. Its costly step, finding each row's nearest centroid, is the
// device's exact scan, with the rows as queries. The means are float64 sums on the host.
//
// Centroids move little in one iteration. So where they are many, only every fifth iteration scans
// them all. It gives each row a *shortlist* of its nearest few, to which the next four keep.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/portable.h"
#include "index/arrays/checks.h"
#include "index/arrays/results.h"
#include "index/cluster/points.h"
#include "index/cluster/seeding.h"
#include "index/placement/corpus_impl.h"
#include "index/placement/failover.h"
#include "nearfield/clustering.h"

namespace nearfield::index {
namespace {

class Lloyd {
 public:
  Lloyd(const Points& points, std::vector<float> seeds, Cancellation& cancellation)
      : points_(points),
        dim_(points.dim()),
        k_(seeds.size() / dim_),
        cancellation_(cancellation),
        centroids_(std::move(seeds)),
        labels_(points.size()),
        scores_(points.size()) {}

  [[nodiscard]] std::span<const float> centroids() const noexcept { return centroids_; }
  [[nodiscard]] std::span<const std::int64_t> labels() const noexcept { return labels_; }

  /// Moves each centroid to the mean of its rows. Returns false once that has converged.
  bool iterate() {
    const std::vector<float> before = centroids_;
    const bool scans_all = shortlist_uses_left_ == 0;
    if (!scans_all) {
      assign(1, shortlists_);
      --shortlist_uses_left_;
    } else if (k_ >= kLeastShortlisted) {
      shortlists_.resize(points_.size() * kShortlistLength);
      assign(kShortlistLength);
      shortlist_uses_left_ = kShortlistUses;
    } else {
      assign(1);
    }
    for (std::size_t cluster = 0; cluster < k_; ++cluster) {
      move_to_mean(cluster);
    }
    const bool has_refilled = refill_empty_clusters();
    const bool has_moved = centroids_ != before;
    if (has_refilled || !has_moved) {
      shortlist_uses_left_ = 0;
    }
    return has_moved || !scans_all;
  }

  /// Labels the rows for the final centroids, and returns the inertia. A refilled cluster may take
  /// all the rows of another, so this repeats. Once the inertia stops falling, the rows that refill
  /// clusters are copies of their old centroids, and both are their nearest.
  double finish() {
    for (double before = HUGE_VAL;;) {
      assign(1);
      double inertia = 0;
      for (std::size_t row = 0; row < points_.size(); ++row) {
        inertia += cost_of(row);
      }
      if (!refill_empty_clusters() || inertia >= std::exchange(before, inertia)) {
        return inertia;
      }
    }
  }

 private:
  static constexpr std::size_t kShortlistLength = 8;
  static constexpr std::size_t kShortlistUses = 4;
  /// With fewer centroids, making the shortlists costs more than they save.
  static constexpr std::size_t kLeastShortlisted = 256;

  [[nodiscard]] double cost_of(std::size_t row) const { return points_.cost(row, scores_[row]); }

  /// Labels each row, and adds it to its cluster. More than one `nearest` become its shortlist.
  void assign(std::size_t nearest, std::span<const std::uint32_t> shortlists = {}) {
    sums_.assign(centroids_.size(), 0);
    sizes_.assign(k_, 0);
    points_.nearest(centroids_, nearest, shortlists,
                    [&](const Neighbors& found, std::size_t first, std::size_t end) {
                      take_results(found, first, end);
                      add_to_clusters(first, end);
                    });
  }

  void take_results(const Neighbors& found, std::size_t first, std::size_t end) {
    constexpr std::size_t kTaskRows = 2048;
    const std::size_t width = found.rows.cols();
    const auto take = [&](std::size_t task, std::size_t /*worker*/) {
      const std::size_t start = first + task * kTaskRows;
      for (std::size_t row = start; row < std::min(end, start + kTaskRows); ++row) {
        const std::span nearest(found.rows.data() + row * width, width);
        labels_[row] = nearest.front();
        scores_[row] = found.scores.data()[row * width];
        if (width > 1) {
          std::ranges::sort(nearest);
          std::ranges::transform(nearest, &shortlists_[row * width], [](std::int64_t label) {
            return static_cast<std::uint32_t>(label);
          });
        }
      }
    };
    parallel_for(ceil_div(end - first, kTaskRows), thread_count(), cancellation_, take);
  }

  /// One thread adds all of a cluster's rows, in order, so its sum is the same for any threads.
  void add_to_clusters(std::size_t first, std::size_t end) {
    const std::size_t tasks = std::min(k_, thread_count());
    parallel_for(tasks, tasks, cancellation_, [&](std::size_t task, std::size_t /*worker*/) {
      const std::size_t lowest = task * k_ / tasks;
      const std::size_t past = (task + 1) * k_ / tasks;
      std::vector<float> scratch(dim_);
      for (std::size_t row = first; row < end; ++row) {
        if (const auto label = static_cast<std::size_t>(labels_[row]);
            label >= lowest && label < past) {
          points_.add_to(&sums_[label * dim_], row, scratch.data());
        }
      }
    });
    for (std::size_t row = first; row < end; ++row) {
      ++sizes_[labels_[row]];
    }
  }

  /// Leaves a centroid where it is if it has no rows, or if their directions cancel out.
  void move_to_mean(std::size_t cluster) {
    const std::span sum(&sums_[cluster * dim_], dim_);
    const double divisor =
        points_.is_spherical()
            ? std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0))
            : static_cast<double>(sizes_[cluster]);
    if (divisor > 0) {
      std::ranges::transform(sum, &centroids_[cluster * dim_],
                             [&](double value) { return static_cast<float>(value / divisor); });
    }
  }

  /// Gives each empty cluster the costliest row that another can spare. Returns whether any was
  /// empty.
  bool refill_empty_clusters() {
    if (std::ranges::find(sizes_, 0) == sizes_.end()) {
      return false;
    }
    // Each cluster either takes a row or refuses to give up its last, so k rows are enough.
    std::vector<std::size_t> rows(points_.size());
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(k_), {},
                              [&](std::size_t row) { return std::pair(-cost_of(row), row); });
    auto row = rows.begin();
    for (std::size_t cluster = 0; cluster < k_; ++cluster) {
      for (; sizes_[cluster] == 0; ++row) {
        if (sizes_[labels_[*row]] > 1) {
          --sizes_[labels_[*row]];
          ++sizes_[cluster];
          labels_[*row] = static_cast<std::int64_t>(cluster);
          points_.write_centroid(*row, &centroids_[cluster * dim_]);
        }
      }
    }
    return true;
  }

  const Points& points_;
  std::size_t dim_;
  std::size_t k_;
  Cancellation& cancellation_;
  std::vector<float> centroids_;
  std::vector<double> sums_;
  std::vector<std::size_t> sizes_;
  std::vector<std::int64_t> labels_;
  std::vector<float> scores_;  ///< Each row's, for its centroid.
  std::vector<std::uint32_t> shortlists_;
  std::size_t shortlist_uses_left_ = 0;
};

void check_kmeans(const MatrixView& vectors, std::size_t k, Metric metric) {
  if (metric == Metric::kHamming) {
    refuse(R"(packed bits have no mean; unpack them, and use the metric "euclidean")");
  }
  check_view(vectors, "the array");
  check_row_count(vectors.rows);
  if (k == 0 || k > vectors.rows) {
    refuse("k is ", k, ", but it must be from 1 to the number of rows, which is ", vectors.rows);
  }
}

}  // namespace
}  // namespace nearfield::index

namespace nearfield {

Clusters kmeans(const MatrixView& vectors, std::size_t k, const KMeansOptions& options) {
  index::check_kmeans(vectors, k, options.metric);
  const index::CorpusSettings settings = index::CorpusSettings::checked(
      options.metric, Storage::kF32, std::nullopt, vectors.cols, /*sketch=*/false);
  const runtime::DeviceChoice devices = runtime::choose_devices(options.device, vectors.location);
  const Location location =
      index::Destination(vectors.location, options.output, static_cast<const Neighbors*>(nullptr))
          .on(devices);
  Cancellation cancellation(options.timeout, options.interrupt);
  const auto report = [&](std::size_t iterations) {
    if (options.progress) {
      options.progress("kmeans", iterations, options.iterations);
    }
  };
  return index::on_gpu_or_cpu(devices, [&](compute::Device& device) {
    runtime::Call call(device, runtime::stream_for(options.stream, {vectors.location}),
                       cancellation);
    const index::Points points(call, settings.format, vectors);
    index::Lloyd lloyd(points, index::seed_centroids(points, k, options.seed), cancellation);
    for (std::size_t done = 0; done < options.iterations; ++done) {
      report(done);
      if (!lloyd.iterate()) {
        break;
      }
    }
    const double inertia = lloyd.finish();
    report(options.iterations);

    runtime::Call out = index::delivering_call(devices, location, options.stream, cancellation);
    return Clusters{.centroids = index::deliver(out, location, lloyd.centroids(), vectors.cols),
                    .labels = index::deliver(out, location, lloyd.labels()),
                    .inertia = inertia};
  });
}

}  // namespace nearfield
