// The fixture of the tests of compressed storage.
#pragma once

#include <cstddef>
#include <vector>

#include "support/auto_test.h"

namespace nearfield::test {

/// During a test, a codebook is final after few rows.
class CompressionTest : public AutoTest {
 protected:
  static constexpr std::size_t kEnough = 48;

  void SetUp() override;
  void TearDown() override;

  /// The compressed storages that the device can hold.
  [[nodiscard]] std::vector<Storage> kinds() const;
  /// Every pair of a kind and a place for its originals or, under small shapes, each place once.
  [[nodiscard]] std::vector<Quantized> each_setting() const;

  [[nodiscard]] Corpus compress(const Vectors& rows, const Quantized& settings,
                                Metric metric = Metric::kEuclidean,
                                const IndexChoice& index = Index::kFlat) const;

  /// The format of the originals.
  [[nodiscard]] static Format kept_as(const Quantized& settings,
                                      Metric metric = Metric::kEuclidean);
};

[[nodiscard]] std::string describe(const Quantized& settings);

/// The recall: the fraction of the oracle's best rows that were found.
[[nodiscard]] double share_found(const Neighbors& found, const Oracle& oracle,
                                 const Vectors& queries);

}  // namespace nearfield::test

#define NEARFIELD_COMPRESSION_SUITE(Suite)                                \
  using Suite = CompressionTest; /* NOLINT(bugprone-macro-parentheses) */ \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(expected_devices()), DeviceTest::name)
