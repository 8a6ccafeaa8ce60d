// Graphs of rows that are hard to link.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "support/graph_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(GraphBuilding);

Vectors shuffled(const Vectors& rows, Random& random) {
  RowNumbers order = first_rows(rows.rows());
  for (std::size_t i = order.size(); i > 1; --i) {
    std::swap(order[i - 1], order[random.below(i)]);
  }
  return rows.pick(order);
}

Vectors copies_of(const Vectors& row, std::size_t count) { return row.pick(RowNumbers(count, 0)); }

/// Rows at a distance of about sqrt(dim) from `center`.
Vectors cluster(std::span<const float> center, std::size_t count, Random& random) {
  Vectors rows = random.vectors(count, center.size());
  for (std::size_t row = 0; row < count; ++row) {
    std::ranges::transform(rows[row], center, rows[row].begin(), std::plus{});
  }
  return rows;
}

TEST_P(GraphBuilding, EveryFormatGetsASoundGraphWithHighRecall) {
  const Vectors rows = random().vectors(sized(2'000, 100), dim());
  const Vectors queries = random().vectors(sized(100, 6), dim());
  for (const Format format : kFormats) {
    SCOPED_TRACE(format);
    const Corpus corpus = make_graph(rows, format);
    EXPECT_EQ(corpus.index(), Index::kHnsw);
    EXPECT_EQ(corpus.hnsw(), settings());
    EXPECT_TRUE(has_sound_graph(corpus));
    EXPECT_TRUE(is_truthful(walk(corpus, queries), Oracle(rows, format), queries));
    EXPECT_GE(recall(corpus, queries), 0.97 - leeway());
  }
}

TEST_P(GraphBuilding, CopiesAreAllReachableAndHarmNoOtherRow) {
  const Vectors clean = random().vectors(sized(10'000, 200), dim());
  // At the centre, they are in the way of the most walks.
  const Vectors copied(1, dim(), 0.01F);
  const Vectors copies = copies_of(copied, sized(1'000, 40));
  const Vectors queries = some_queries();
  const double clean_recall = recall(make_graph(clean), queries);
  for (const Vectors& rows : {copies.followed_by(clean), clean.followed_by(copies),
                              shuffled(clean.followed_by(copies), random())}) {
    const Corpus corpus = make_graph(rows);
    EXPECT_TRUE(has_sound_graph(corpus));
    EXPECT_GE(recall(corpus, queries), clean_recall - leeway());
    EXPECT_EQ(to_vector(walk(corpus, copied, copies.rows()).scores),
              std::vector<float>(copies.rows(), 0));
  }
}

TEST_P(GraphBuilding, RowsAtTheCentreOfASphereDoNotCoverAllTheOthers) {
  const Vectors clean = normalized(random().vectors(sized(3'000, 150), 48));
  const Vectors queries = normalized(random().vectors(sized(200, 12), 48));
  const double clean_recall = recall(make_graph(clean), queries);
  const Corpus corpus = make_graph(clean.followed_by(Vectors(3, 48, 0)));
  EXPECT_TRUE(has_sound_graph(corpus));
  EXPECT_GE(recall(corpus, queries), clean_recall - 2 * leeway());
}

TEST_P(GraphBuilding, AFarOutlierFindsItself) {
  const Vectors close = random().vectors(100, dim());
  const Vectors outlier(1, dim(), 1'000);
  for (const std::size_t seed : sizes({0, 1, 2, 3, 4, 5, 6, 7}, {0})) {
    Hnsw hnsw = settings();
    hnsw.seed = seed;
    EXPECT_EQ(walk(make_graph(close.followed_by(outlier), kDistance, hnsw), outlier, 1).rows(0, 0),
              100);
    EXPECT_EQ(walk(make_graph(outlier.followed_by(close), kDistance, hnsw), outlier, 1).rows(0, 0),
              0);
  }
}

TEST_P(GraphBuilding, UnevenClustersInOrderAreAsGoodAsShuffled) {
  const Vectors centers = random().vectors(sized(200, 12), dim()).scaled(30);
  Vectors rows(0, dim());
  Vectors queries(0, dim());
  Corpus grown = make_graph(rows);
  for (std::size_t i = 0; i < centers.rows(); ++i) {
    const std::size_t size = 2 + sized(1'200, 60) / (1 + i * 7 % centers.rows());
    const Vectors members = cluster(centers[i], size, random());
    rows = rows.followed_by(members);
    queries = queries.followed_by(cluster(centers[i], 2, random()));
    grown = grown.appended(members.view());
  }
  const double shuffled_recall = recall(make_graph(shuffled(rows, random())), queries);
  EXPECT_GE(shuffled_recall, 0.97 - leeway());
  for (const Corpus& corpus : {make_graph(rows), grown}) {
    EXPECT_TRUE(has_sound_graph(corpus));
    EXPECT_GE(recall(corpus, queries), shuffled_recall - leeway());
  }
}

TEST_P(GraphBuilding, DotWithLengthsFarApartIsAsGoodAsDistance) {
  const Vectors even = random().vectors(sized(5'000, 200), dim());
  const Vectors exponents = random().uniform(even.rows(), 1, -1.5, 1.5);
  Vectors spread = even;
  std::vector<std::uint8_t> is_short(even.rows());
  for (std::size_t row = 0; row < even.rows(); ++row) {
    spread.set_row(row, even.slice(row, 1).scaled(std::pow(10.0F, exponents[row][0]))[0]);
    is_short[row] = exponents[row][0] < 0 ? 1 : 0;
  }
  const Vectors queries = some_queries();
  const double distance_recall = recall(make_graph(even), queries);
  const Corpus corpus = make_graph(spread, {.metric = Metric::kDot});
  EXPECT_TRUE(has_sound_graph(corpus));
  EXPECT_GE(recall(corpus, queries), distance_recall - 2 * leeway());
  EXPECT_GE(recall(corpus, queries.slice(0, batch()),
                   {.allow = RowFilter::mask(MatrixView::of(is_short))}),
            distance_recall - 2 * leeway());
}

TEST_P(GraphBuilding, AFewRowsOrEqualOnesAreAllFound) {
  const Vectors queries = random().vectors(2, dim());
  const std::size_t m = settings().m;
  for (const std::size_t count : Sizes{0, 1, 2, m, 2 * m + 1, 101}) {
    const Format format = kFormats[count % kFormats.size()];
    for (const Vectors& rows : {random().vectors(count, dim()), Vectors(count, dim(), 0.3F)}) {
      SCOPED_TRACE(::testing::Message() << count << " rows, " << format);
      const Corpus corpus = make_graph(rows, format);
      EXPECT_TRUE(has_sound_graph(corpus));
      EXPECT_EQ(to_vector(walk(corpus, queries).counts),
                RowNumbers(2, static_cast<std::int64_t>(std::min<std::size_t>(count, 10))));
      EXPECT_TRUE(Oracle(rows, format).accepts(walk(corpus, queries, 101), queries, {.k = 101}));
    }
  }
}

TEST_P(GraphBuilding, ZerosAndExtremeLengthsAreLinked) {
  Vectors rows = random().vectors(sized(300, 40), dim());
  for (std::size_t row = 0; row < rows.rows(); row += 2) {
    constexpr std::array kFactors{0.0F, 1e-30F, 1e-42F, 1e17F};
    rows.set_row(row, rows.slice(row, 1).scaled(kFactors[row / 2 % kFactors.size()])[0]);
  }
  const Vectors queries = random().vectors(2, dim());
  for (const Metric metric : {Metric::kDot, Metric::kEuclidean}) {
    const Corpus corpus = make_graph(rows, {.metric = metric});
    EXPECT_TRUE(has_sound_graph(corpus));
    EXPECT_TRUE(Oracle(rows, {.metric = metric})
                    .accepts(walk(corpus, queries, 10, {.ef = rows.rows()}), queries));
  }
}

TEST_P(GraphBuilding, SettingsAndDimensionsAtTheirLimitsWork) {
  struct Case {
    Hnsw hnsw;
    std::size_t rows;
    std::size_t dim;
  };
  for (const auto& [hnsw, count, width] :
       {Case{{.m = 2, .ef_construction = 1}, sized(1'000, 80), 7},
        Case{{.m = 19, .ef_construction = 20}, sized(1'000, 60), 1},
        Case{{.m = kMaxM, .ef_construction = kMaxEfConstruction}, sized(700, 40), 33},
        Case{{.m = 3, .ef_construction = 6}, sized(200, 12), 3'101}}) {
    SCOPED_TRACE(::testing::Message() << "m " << hnsw.m << ", dim " << width);
    const Format format{Metric::kEuclidean, Storage::kF16};
    const Vectors rows = random().vectors(count, width);
    const Vectors queries = random().vectors(2, width);
    const Corpus corpus = make_graph(rows, format, hnsw);
    EXPECT_TRUE(has_sound_graph(corpus));
    EXPECT_TRUE(Oracle(rows, format).accepts(walk(corpus, queries, 10, {.ef = count}), queries));
  }
}

TEST_P(GraphBuilding, AHubWithMoreEdgesBackThanCandidatesKeepsItsBest) {
  // Far apart on a sphere, every row is closest to the centre.
  const Vectors hub(1, sized(256, 16), 0);
  const Vectors rows = normalized(random().vectors(sized(20'000, 100), hub.dim()));
  const Corpus corpus =
      make_graph(hub, kDistance, {.m = 2, .ef_construction = 2}).appended(rows.view());
  EXPECT_TRUE(has_sound_graph(corpus));
}

TEST_P(GraphBuilding, TheSeedDecidesTheGraph) {
  const Vectors rows = random().vectors(sized(3'000, 100), dim());
  const std::vector<std::uint32_t> words = graph_words(make_graph(rows));
  EXPECT_EQ(graph_words(make_graph(rows)), words);
  Hnsw reseeded = settings();
  reseeded.seed = 1;
  EXPECT_NE(graph_words(make_graph(rows, kDistance, reseeded)), words);
}

TEST_P(GraphBuilding, BadSettingsAreRefused) {
  const Vectors rows(3, 4, 1);
  EXPECT_ERROR(make_graph(rows, {}, {.m = 1}), .says = {"m is 1"});
  EXPECT_ERROR(make_graph(rows, {}, {.m = kMaxM + 1}), .says = {"m is 129", "128"});
  EXPECT_ERROR(make_graph(rows, {}, {.ef_construction = 0}), .says = {"ef_construction"});
  EXPECT_ERROR(make_corpus(rows).with_index(Hnsw{.ef_search = 0}), .says = {"ef_search"});
  EXPECT_ERROR(estimate_memory(3, 4, {.index = Hnsw{.m = 0}}), .says = {"m is 0"});
}

}  // namespace
}  // namespace nearfield::test
