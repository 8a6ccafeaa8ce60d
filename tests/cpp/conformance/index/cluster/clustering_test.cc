// kmeans and duplicates, on each device.
#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Clustering);

constexpr std::size_t kBlobs = 5;

/// Row i is close to the axis i % kBlobs, and far from the others.
Vectors blobs(Random& random, std::size_t count) {
  Vectors rows = random.integers(count, 9, -1, 1);
  for (std::size_t row = 0; row < count; ++row) {
    rows[row][row % kBlobs] = 100;
  }
  return rows;
}

TEST_P(Clustering, KMeansFindsSeparateBlobsWhereverTheRowsAre) {
  const Vectors rows = blobs(random(), sized(60'000, 40));
  for (compute::Device* place : places()) {
    for (const Format format : {kFormats[0], kFormats[1], kFormats[5]}) {
      const DType dtype = format.storage == Storage::kF16 ? DType::kF16 : DType::kF32;
      const Clusters found = kmeans(upload(*place, rows, {.dtype = dtype, .gap = 1}), kBlobs,
                                    {.metric = format.metric, .device = device().id()});
      EXPECT_EQ(found.labels.location(), place->location());
      const std::vector<std::int64_t> labels = to_vector(found.labels);
      const Array<float> centroids = found.centroids.to_host();
      const float length = format.metric == Metric::kEuclidean ? 100 : 1;
      EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), kBlobs) << format;
      for (std::size_t row = 0; row < rows.rows(); ++row) {
        ASSERT_NEAR(centroids(labels[row], row % kBlobs), length, 0.001) << format;
      }
    }
  }
}

TEST_P(Clustering, KMeansWithShortlistsMovesTheCentroidsAsOnTheCpu) {
  // Close pairs of rows on a line, whose means are exact.
  constexpr std::size_t kPairs = 256;
  Vectors rows(2 * kPairs, 1);
  for (std::size_t pair = 0; pair < kPairs; ++pair) {
    rows[pair][0] = 100 * static_cast<float>(pair);
    rows[kPairs + pair][0] = rows[pair][0] + 2;
  }
  const Clusters found = kmeans(rows.view(), kPairs, {.iterations = 2, .device = device().id()});
  const Clusters on_cpu = kmeans(rows.view(), kPairs, {.iterations = 2, .device = "cpu"});
  EXPECT_EQ(to_vector(found.centroids), to_vector(on_cpu.centroids));
  EXPECT_EQ(to_vector(found.labels), to_vector(on_cpu.labels));
}

TEST_P(Clustering, DuplicatesGetTheLowestRowOfTheirGroup) {
  Vectors rows = blobs(random(), sized(3'000, 20));
  const std::size_t lone = rows.rows() - 1;
  rows[lone][kBlobs] = 100;
  std::vector<std::int64_t> expected(rows.rows(), static_cast<std::int64_t>(lone));
  for (std::size_t row = 0; row < lone; ++row) {
    expected[row] = static_cast<std::int64_t>(row % kBlobs);
  }
  EXPECT_EQ(to_vector(duplicates(make_corpus(rows), 0.99F)), expected);
}

}  // namespace
}  // namespace nearfield::test
