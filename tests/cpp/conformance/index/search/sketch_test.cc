// Searches that read a sketch: exact ones give the same bits as without, and walks as good results.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "compute/sketch_progress.h"
#include "index/arrays/access.h"
#include "index/placement/corpus_impl.h"
#include "support/graph_test.h"

namespace nearfield::test {
namespace {

class Sketches : public GraphTest {
 protected:
  void SetUp() override {
    GraphTest::SetUp();
    if (!IsSkipped() && !device().reads_sketches()) {
      GTEST_SKIP() << "this device makes no sketches";
    }
  }

  [[nodiscard]] Corpus with_sketch(const Vectors& rows, Format format, bool sketch,
                                   const IndexChoice& index = Index::kFlat) const {
    CorpusOptions options = options_for(format);
    options.sketch = sketch;
    options.index = index;
    return Corpus(rows.view(), options);
  }

  /// Compares a search for one query, and one for all of them, with a search of the rows alone.
  [[nodiscard]] Verdict gives_same_bits(const Corpus& sketched, const Corpus& plain,
                                        const Vectors& queries, std::size_t k,
                                        const SearchOptions& options = {}) const {
    const Neighbors expected = plain.search(queries.view(), k, options);
    const std::size_t last = queries.rows() - 1;
    Verdict verdict =
        is_part_of(search(sketched, queries.view().slice(last, 1), k, options), expected, last);
    return verdict ? is_part_of(search(sketched, queries.view(), k, options), expected) : verdict;
  }

  /// Rows that are hard on a sketch, by name.
  [[nodiscard]] std::vector<std::pair<std::string, Vectors>> hard_rows(std::size_t count,
                                                                       std::size_t dim) {
    const auto changed = [&](const std::function<float(std::size_t, std::size_t, float)>& change) {
      Vectors rows = random().vectors(count, dim);
      for (std::size_t i = 0; i < count * dim; ++i) {
        rows.values()[i] = change(i / dim, i % dim, rows.values()[i]);
      }
      return rows;
    };
    const Vectors centres = random().vectors(3, dim);
    const auto clusters = [&](float radius) {
      return changed(
          [&](auto row, auto col, float x) { return centres[row % 3][col] + radius * x; });
    };
    return {{"tight clusters", clusters(0.05F)},
            {"near duplicates", clusters(1e-3F)},
            {"ties", random().integers(count, dim, 1, 2)},
            {"one wide column",
             changed([](auto /*row*/, auto col, float x) { return col == 0 ? 300 * x : x; })},
            {"far from the origin", random().vectors(count, dim).shifted(100)},
            {"varied lengths", changed([](auto row, auto /*col*/, float x) {
               return x * static_cast<float>(1U << row % 9);
             })}};
  }
};
INSTANTIATE_TEST_SUITE_P(, Sketches, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Sketches, ExactResultsKeepTheirBitsAtEveryShape) {
  std::size_t turn = 0;
  for (const std::size_t dim : sizes({1, 31, 128, 200, 384, 800, 1'600, 3'100}, {3, 33, 260})) {
    const Format format = kFormats[turn++ % kFormats.size()];
    const Vectors rows = random().vectors(sized(dim < 500 ? 20'011 : 5'003, 530), dim);
    const Corpus sketched = with_sketch(rows, format, true);
    const Corpus plain = with_sketch(rows, format, false);
    EXPECT_GT(sketched.memory().sketch, rows.rows() * dim);
    EXPECT_EQ(plain.memory().sketch, 0U);
    for (const std::size_t count : sizes({2, 5, 33, 100, 530}, {dim == 3 ? 35U : 3U})) {
      const std::size_t k = std::vector<std::size_t>{10, 1, 100, 300}[turn++ % sized(4, 2)];
      EXPECT_TRUE(gives_same_bits(sketched, plain, random().vectors(count, dim), k))
          << dim << " dimensions, " << format << ", " << count << " queries, k = " << k;
    }
  }
}

TEST_P(Sketches, ExactResultsKeepTheirBitsWhereTheBoundsDoNotHelp) {
  std::size_t turn = 0;
  for (const auto& [name, rows] : hard_rows(sized(30'000, 530), sized(48, 5))) {
    for (std::size_t i = 0; i < sized(kFormats.size(), 1); ++i) {
      const Format format = kFormats[turn++ % kFormats.size()];
      const Vectors queries = random().vectors(2, rows.dim()).followed_by(rows.slice(9, batch()));
      EXPECT_TRUE(gives_same_bits(with_sketch(rows, format, true), with_sketch(rows, format, false),
                                  queries, 7))
          << name << ", " << format;
    }
  }
}

TEST_P(Sketches, RowsAndQueriesOfAnyMagnitudeAreFound) {
  const std::size_t count = sized(2'000, 90);
  const Vectors rows = random()
                           .vectors(count, 5)
                           .followed_by(random().vectors(count, 5).scaled(1e-30F))
                           .followed_by(random().vectors(count, 5).scaled(1e30F));
  const Vectors queries = rows.slice(count - 2, 4).followed_by(rows.slice(2 * count, 2));
  for (const Metric metric : kMetrics) {
    for (const std::size_t first :
         {std::size_t{0}, count}) {  // With a small centre, and a huge one.
      const Vectors part = rows.slice(first, 2 * count + (first == 0 ? 3 : 0));
      EXPECT_TRUE(gives_same_bits(with_sketch(part, {metric}, true),
                                  with_sketch(part, {metric}, false), queries, 5))
          << Format{metric} << ", from row " << first;
    }
  }
}

TEST_P(Sketches, FiltersAndThresholdsKeepTheirMeaning) {
  const Vectors rows = random().vectors(sized(20'000, 600), 6);
  const Vectors queries = random().vectors(batch(), 6);
  const Corpus sketched = with_sketch(rows, {}, true);
  const Corpus plain = with_sketch(rows, {}, false);
  const Neighbors best = plain.search(queries.view(), 20).to_host();
  std::vector<std::uint8_t> mask(rows.rows());
  std::ranges::generate(mask, [&] { return random().below(3) > 0 ? 1 : 0; });
  const RowFilter allow = RowFilter::mask(MatrixView::of(mask.data(), 1, mask.size()));
  EXPECT_TRUE(gives_same_bits(sketched, plain, queries, 10, {.allow = allow}));
  EXPECT_TRUE(gives_same_bits(sketched, plain, queries, 10, {.threshold = best.scores(0, 4)}));
  for (const std::size_t count : {std::size_t{1}, batch()}) {
    const SearchOptions rest{.exclude = RowFilter::per_query(best.rows.view().slice(0, count))};
    const MatrixView some = queries.view().slice(0, count);
    EXPECT_TRUE(is_part_of(search(sketched, some, 5, rest), plain.search(some, 5, rest)));
  }
}

TEST_P(Sketches, ABadQueryOnTheDeviceLeavesTheOthersAlone) {
  if (!is_gpu()) {
    GTEST_SKIP() << "the host refuses bad queries";
  }
  const Vectors rows = random().vectors(sized(5'000, 300), 6);
  Vectors queries = random().vectors(batch(), 6);
  queries[0][2] = kInfinity;
  const Corpus sketched = with_sketch(rows, {}, true);
  const Corpus plain = with_sketch(rows, {}, false);
  for (const std::size_t count : {std::size_t{2}, batch()}) {
    const MatrixView some = on_device(queries.view().slice(0, count));
    const Neighbors found = search(sketched, some, 5).to_host();
    EXPECT_EQ(found.status(0, 0), kBadQuery);
    EXPECT_TRUE(is_part_of(found, plain.search(some, 5)));
  }
}

TEST_P(Sketches, AppendedRowsAreSketchedAndLeaveOlderCorporaAlone) {
  const Vectors rows = random().vectors(sized(40'000, 700), 9);
  const Vectors queries = rows.slice(rows.rows() - batch(), batch());
  std::vector<Corpus> corpora{with_sketch(rows.slice(0, 1), kDistance, true)};
  for (std::size_t size = 1; size < rows.rows();) {
    const std::size_t count = std::min(size / 3 + 1, rows.rows() - size);
    corpora.push_back(corpora.back().appended(rows.view().slice(size, count)));
    size += count;
  }
  const std::size_t last = corpora.size() - 1;
  corpora.push_back(corpora[last - 1].appended(queries.view()));  // A branch of the last one.
  for (const Corpus& corpus : {corpora[3], corpora[last - 1], corpora[last], corpora[last + 1]}) {
    const Corpus plain = with_sketch(Vectors(gather_all(corpus)), kDistance, false);
    EXPECT_TRUE(gives_same_bits(corpus, plain, queries, 3)) << corpus.size() << " rows";
  }
}

TEST_P(Sketches, WalksKeepTheirRecallAndGiveDirectScores) {
  auto sets = hard_rows(sized(3'000, 100), dim());
  sets.emplace_back("huge rows", random().vectors(sized(3'000, 100), dim()).scaled(1e18F));
  sets.emplace_back("tiny rows", random().vectors(sized(3'000, 100), dim()).scaled(1e-25F));
  sets.emplace_back("random rows", random().vectors(sized(3'000, 100), dim()));
  std::size_t turn = 0;
  for (const auto& [name, all] : sets) {
    const std::size_t count = sized(200, 4);
    const Vectors rows = all.slice(count, all.rows() - count);
    for (std::size_t i = 0; i < sized(kMetrics.size(), 1); ++i) {
      const Format format{kMetrics[turn++ % kMetrics.size()]};
      // Under dot, queries that are alike have the same results, and would be one trial and not
      // many.
      const Vectors queries =
          format.metric == Metric::kDot ? random().vectors(count, dim()) : all.slice(0, count);
      SCOPED_TRACE(::testing::Message() << name << ", " << format);
      const Corpus sketched = with_sketch(rows, format, true, settings());
      const Neighbors found = walk(sketched, queries, 10, {.ef = 30});
      EXPECT_TRUE(is_truthful(found, Oracle(rows, format), queries));
      EXPECT_TRUE(is_part_of(walk(sketched, queries.slice(0, 1), 10, {.ef = 30}), found));
      EXPECT_GE(
          recall(sketched, queries, {.ef = 30}),
          recall(with_sketch(rows, format, false, settings()), queries, {.ef = 30}) - 2 * leeway());
    }
  }
}

TEST_P(Sketches, WalksLoseNoRecallInTightClusters) {
  // In the first two, noise spreads a beam as far as signal would. The third hides its way out.
  struct Shape {
    float sigma;
    std::size_t size;
    std::size_t ef;
    bool is_far = false;  ///< Whether the queries are in none of the clusters.
  };
  const std::size_t count = sized(1'000, 4);
  for (const Shape shape :
       {Shape{0.2F, 100, 24}, Shape{0.1F, 100, 64}, Shape{0.002F, 150, 40, true}}) {
    const Vectors centres = random().vectors(sized(3'000 / shape.size, 2), sized(128, 6));
    Vectors all = random().vectors(sized(3'000, 80) + count, centres.dim());
    for (std::size_t i = 0; i < all.values().size(); ++i) {
      all.values()[i] =
          shape.sigma * all.values()[i] + centres.values()[i % centres.values().size()];
    }
    const Vectors rows = all.slice(count, all.rows() - count);
    const Vectors queries = shape.is_far ? random().vectors(count, all.dim()) : all.slice(0, count);
    const auto recall_with = [&](bool sketch) {
      const Hnsw cheap{.m = settings().m, .ef_construction = sized(40, 12)};
      return recall(with_sketch(rows, kDistance, sketch, cheap), queries, {.ef = shape.ef});
    };
    EXPECT_GE(recall_with(true), recall_with(false) - (count > 4 ? 0.003 : 2 * leeway()))
        << "sigma " << shape.sigma;
  }
}

TEST_P(Sketches, ScansGiveTheSameBitsWhileADefaultSketchCatchesUp) {
  if (!device().is_cpu()) {
    GTEST_SKIP() << "only the CPU's sketches lag";
  }
  const Vectors rows = random().vectors(36'000, 64);
  const MatrixView more = rows.view().slice(20'000, 16'000);
  const Corpus first = make_corpus(rows.slice(0, 20'000), kDistance);
  const Corpus plain = with_sketch(rows, kDistance, false);
  const auto sketched_rows = [](const Corpus& corpus) {
    const index::VersionPtr version = detail::Access::impl(corpus).placement.version();
    std::size_t count = 0;
    for (const compute::Block& block : version->shards.front().segment->table->blocks()) {
      count += block.sketch_progress->rows;
    }
    return count;
  };
  const Corpus corpus = first.appended(more);
  EXPECT_EQ(sketched_rows(corpus), 0U);
  for (const std::size_t count : {1, 1, 2, 1, 9}) {
    const MatrixView queries = rows.view().slice(30'000, count);
    EXPECT_TRUE(is_part_of(corpus.search(queries), plain.search(queries)));
  }
  EXPECT_EQ(sketched_rows(corpus), rows.rows());
  EXPECT_TRUE(gives_same_bits(corpus, plain, rows.slice(30'000, batch()), 10));
}

TEST_P(Sketches, FilteredWalksFindEveryRowThatTheyShould) {
  const Vectors rows = random().vectors(sized(3'000, 120), dim());
  const Vectors queries = random().vectors(sized(200, 4), dim());
  const Corpus corpus = with_sketch(rows.slice(5, rows.rows() - 5), kDistance, true, settings())
                            .appended(rows.view().slice(0, 5));
  for (const std::size_t step : {std::size_t{3}, rows.rows() / 4}) {
    std::vector<std::uint8_t> mask(rows.rows());
    for (std::size_t row = 0; row < mask.size(); row += step) {
      mask[mask.size() - 1 - row] = 1;
    }
    const RowFilter allow = RowFilter::mask(MatrixView::of(mask.data(), 1, mask.size()));
    EXPECT_GE(recall(corpus, queries, {.allow = allow, .ef = 60}), 0.97) << step;
  }
}

}  // namespace
}  // namespace nearfield::test
