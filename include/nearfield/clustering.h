#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "nearfield/array.h"
#include "nearfield/corpus.h"
#include "nearfield/matrix_view.h"
#include "nearfield/types.h"

namespace nearfield {

struct KMeansOptions {
  /// kCosine and kDot give spherical k-means, whose centroids have unit length. Under kCosine every
  /// row pulls on its centroid equally, and under kDot in proportion to its length.
  Metric metric = Metric::kEuclidean;
  /// The most iterations of Lloyd's algorithm. It stops sooner once no centroid moves.
  std::size_t iterations = 20;
  std::uint64_t seed = 0;
  std::string device = "auto";  ///< As in CorpusOptions. Of a list, only one device is used.
  Output output = Output::kAuto;
  std::optional<Stream> stream{};
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

struct Clusters {
  Array<float> centroids{};      ///< k x dim
  Array<std::int64_t> labels{};  ///< rows x 1: each row's nearest centroid.
  /// The sum over the rows of the squared distance to the centroid. Under kCosine it is the sum of
  /// 1 - cosine, and under kDot of that times the row's length.
  double inertia = 0;
};

/// Divides the rows into k clusters, none of them empty. On one device, a seed gives the same
/// result with any number of threads. Waits for the device. Throws kInvalidArgument if there are
/// fewer than k rows, or naming the first row with NaN, infinity, or only zeros under cosine.
[[nodiscard]] Clusters kmeans(const MatrixView& vectors, std::size_t k,
                              const KMeansOptions& options = {});

struct DuplicatesOptions {
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

/// Groups the rows that are connected by scores at least as good as `threshold`, directly or
/// through other rows. Returns the lowest row of each row's group: size() x 1, on the host. Exact
/// on any index, as Corpus::within is. Its memory grows with the rows, and not with the pairs.
[[nodiscard]] Array<std::int64_t> duplicates(const Corpus& corpus, float threshold,
                                             const DuplicatesOptions& options = {});

}  // namespace nearfield
