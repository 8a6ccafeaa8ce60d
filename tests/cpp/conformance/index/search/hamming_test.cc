// The Hamming metric. Its scores are whole numbers, so results are compared exactly, ties and all.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "support/graph_test.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

class Hamming : public GraphTest {
 protected:
  using Passes = std::function<bool(std::size_t row)>;
  using Ranking = std::vector<std::pair<float, std::int64_t>>;

  static constexpr Format kBits{.metric = Metric::kHamming};

  void SetUp() override {
    GraphTest::SetUp();
    if (!IsSkipped() && !device().can_hold(Storage::kBit)) {
      EXPECT_ERROR(make_corpus(bits(1, 1), kBits), .says = {"no hamming metric"});
      GTEST_SKIP() << "this device has no Hamming metric";
    }
  }

  [[nodiscard]] Vectors bits(std::size_t rows, std::size_t bytes) {
    return random().integers(rows, bytes, 0, 255);
  }

  /// Enough queries for every device's batch scan.
  [[nodiscard]] static std::size_t many() { return sized(21, 17); }

  /// The distance and the number of each row that passes, best first.
  [[nodiscard]] static Ranking rank(const Vectors& rows, std::span<const float> query,
                                    const Passes& passes = {}) {
    Ranking ranking;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      int distance = 0;
      const float* other = query.data();
      for (const float byte : rows[row]) {
        distance += std::popcount(static_cast<unsigned>(byte) ^ static_cast<unsigned>(*other++));
      }
      if (!passes || passes(row)) {
        ranking.emplace_back(distance, row);
      }
    }
    std::ranges::sort(ranking);
    return ranking;
  }

  /// Searches for the first query alone, and then for all of them.
  void expect_nearest(const Corpus& corpus, const Vectors& rows, const Vectors& queries,
                      std::size_t k, const SearchOptions& options = {},
                      const Passes& passes = {}) const {
    for (const std::size_t count : {std::size_t{1}, queries.rows()}) {
      const Neighbors found = search(corpus, queries.view().slice(0, count), k, options).to_host();
      EXPECT_TRUE(found.plan.exact);
      for (std::size_t query = 0; query < count; ++query) {
        Ranking expected = rank(rows, queries[query], passes);
        expected.resize(std::min(k, expected.size()));
        Ranking listed;
        for (std::int64_t i = 0; i < found.counts(query, 0); ++i) {
          listed.emplace_back(found.scores(query, i), found.rows(query, i));
        }
        ASSERT_EQ(listed, expected) << "query " << query << " of " << count;
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Hamming, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Hamming, DistancesAreExactAndTiesGoToTheLowerRow) {
  std::size_t turn = 0;
  for (const std::size_t bytes : sizes({1, 8, 17, 32, 64, 130}, {1, 17})) {
    SCOPED_TRACE(::testing::Message() << bytes << " bytes");
    const Vectors rows = bits(sized(bytes == 32 ? 9'011 : 1'501, 530), bytes);
    const Corpus corpus = make_corpus(rows, kBits);
    EXPECT_EQ(corpus.dim(), 8 * bytes);
    expect_nearest(corpus, rows, bits(many(), bytes), Sizes{7, 1, 20}[turn++ % 3]);
  }
}

TEST_P(Hamming, TheLongestRowsCanDifferInEveryBit) {
  const std::size_t bytes = sized(kMaxDim / 8, 40);
  const Vectors rows(70, bytes, 255);
  expect_nearest(make_corpus(rows, kBits), rows, Vectors(sized(17, 2), bytes, 0), 1);
}

TEST_P(Hamming, FiltersAndThresholdsKeepTheirMeaning) {
  const Vectors rows = bits(sized(4'000, 600), 5);
  const Vectors queries = bits(many(), 5);
  const Corpus corpus = make_corpus(rows, kBits);
  for (const std::size_t step : sizes({2, 90}, {3})) {
    std::vector<std::uint8_t> mask(rows.rows());
    const Passes passes = [&](std::size_t row) { return row % step == 1; };
    for (std::size_t row = 0; row < mask.size(); ++row) {
      mask[row] = passes(row) ? 1 : 0;
    }
    const RowFilter filter = RowFilter::mask(MatrixView::of(mask.data(), 1, mask.size()));
    expect_nearest(corpus, rows, queries, 5, {.allow = filter}, passes);
    expect_nearest(corpus, rows, queries, 5, {.exclude = filter}, std::not_fn(passes));
  }

  constexpr float kThreshold = 12;
  const Matches near = corpus.within(queries.view(), kThreshold).to_host();
  const Array<float> scores = corpus.scores(queries.view().slice(0, 2)).to_host();
  for (std::size_t query = 0; query < 2; ++query) {
    RowNumbers expected;
    for (const auto& [distance, row] : rank(rows, queries[query])) {
      ASSERT_EQ(scores(query, row), distance);
      if (distance <= kThreshold) {
        expected.push_back(row);
      }
    }
    const auto listed = near.rows.span().begin();
    EXPECT_EQ(
        RowNumbers(listed + near.offsets.span()[query], listed + near.offsets.span()[query + 1]),
        expected);
  }
}

TEST_P(Hamming, BitsComeBackAfterAppendingSavingAndMoving) {
  const Vectors rows = bits(sized(700, 70), 19);
  const std::vector<std::byte> bytes = converted(rows, DType::kU8);
  const MatrixView packed = MatrixView::of(bytes.data(), DType::kU8, rows.rows(), rows.dim());
  const Corpus corpus = Corpus(on_device(packed.slice(0, 50)), options_for(kBits))
                            .appended(packed.slice(50, rows.rows() - 50));
  const TemporaryFile file;
  corpus.save(file.path());
  const RowNumbers wanted{3, -1, 69};
  const Vectors expected = rows.pick(wanted);
  for (const Corpus& copy : {corpus, corpus.to("cpu"), Corpus::load(file.path(), {device().id()}),
                             Corpus::load(file.path(), {.device = "cpu", .mmap = true})}) {
    const Array<std::uint8_t> gathered =
        copy.gather_bits(MatrixView::of(wanted), {.output = Output::kDevice});
    EXPECT_TRUE(std::ranges::equal(to_vector(gathered), expected.values()));
    EXPECT_TRUE(has_bits(gather_all(copy), rows));
    EXPECT_EQ(copy.search(packed.slice(69, 1), 1).rows(0, 0), 69);
  }
  expect_nearest(corpus, rows, bits(2, 19), 3);
}

TEST_P(Hamming, WalksFindTheNearestRowsWithExactDistances) {
  const Vectors rows = bits(sized(3'000, 100), 4);
  const Vectors queries = bits(sized(100, 8), 4);
  const Corpus corpus = make_graph(rows.slice(0, rows.rows() - 3), kBits)
                            .appended(rows.view().slice(rows.rows() - 3, 3));
  EXPECT_TRUE(has_sound_graph(corpus));
  EXPECT_GE(corpus.recall(queries.view(), 10, {.ef = 60, .method = Method::kWalk}), 0.95);
  const Neighbors found = walk(corpus, queries).to_host();
  const Array<float> scores = corpus.scores(queries.view()).to_host();
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    for (std::size_t i = 0; i < found.rows.cols(); ++i) {
      ASSERT_EQ(found.scores(query, i), scores(query, found.rows(query, i)));
    }
  }
}

TEST_P(Hamming, ValuesThatAreNotBytesAreRefused) {
  const Corpus corpus = make_corpus(bits(40, 3), kBits);
  for (const float value : {-1.0F, 0.5F, 256.0F, kInfinity}) {
    Vectors bad = bits(3, 3);
    bad[1][2] = value;
    EXPECT_ERROR(corpus.appended(bad.view()), .says = {"0 to 255", "packbits"}, .row = 1);
    EXPECT_ERROR(corpus.search(bad.view()), .says = {"query 1", "0 to 255"}, .row = 1);
    if (is_gpu()) {
      const Neighbors found = search(corpus, on_device(bad.view()), 2).to_host();
      EXPECT_EQ(to_vector(found.status), (std::vector<std::int32_t>{kOk, kBadQuery, kOk}));
    }
  }
}

}  // namespace
}  // namespace nearfield::test
