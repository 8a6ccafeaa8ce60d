// Data that codes rank poorly, on which a search with default settings must still find the best.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "index/io/corpus_file.h"
#include "support/compression_test.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_COMPRESSION_SUITE(CodesRecall);

constexpr std::size_t kTopicDim = 32;

TEST_P(CodesRecall, ATopicThatArrivesFarFromTheFirstIsFound) {
  const std::size_t count = sized(5'000, 300);
  const Vectors first = random().vectors(count, kTopicDim);
  const Vectors second = random().vectors(count, kTopicDim).shifted(10);
  const Vectors queries = random()
                              .vectors(sized(20, 2), kTopicDim)
                              .followed_by(random().vectors(sized(40, 4), kTopicDim).shifted(10));
  for (const Quantized& settings : each_setting()) {
    // The first leaves the codebook stale, and the second has it trained again.
    for (const std::size_t added : {count / 4, count}) {
      SCOPED_TRACE(::testing::Message() << describe(settings) << ", " << added);
      if (settings.originals != Originals::kNone) {
        const Vectors more = second.slice(0, added);
        const Neighbors found =
            compress(first, settings).appended(more.view()).search(queries.view());
        const Oracle oracle(first.followed_by(more), kept_as(settings));
        EXPECT_TRUE(is_truthful(found, oracle, queries));
        EXPECT_GE(share_found(found, oracle, queries), 0.95);
      }
    }
  }
}

TEST_P(CodesRecall, CopiesDoNotCrowdOutTheBestRow) {
  const Vectors distinct = random().vectors(sized(300, 20), kTopicDim);
  Vectors rows = distinct;
  for (int copy = 1; copy < 30; ++copy) {
    rows = rows.followed_by(distinct);
  }
  const Vectors queries = random().vectors(sized(200, 4), kTopicDim);
  for (const Storage kind : kinds()) {
    EXPECT_GE(compress(rows, {kind}).recall(queries.view()), 0.95) << to_string(kind);
  }
}

TEST_P(CodesRecall, RowsWithHeavyTailsAreFoundUnderDot) {
  // The quotient of two normal values has a Cauchy distribution.
  Vectors rows = random().vectors(sized(8'000, 300), 64);
  const Vectors divisors = random().vectors(rows.rows(), 64);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t col = 0; col < 64; ++col) {
      rows[row][col] /= std::max(std::abs(divisors[row][col]), 1e-6F);
    }
  }
  const std::size_t count = sized(100, 4);
  const Vectors stored = rows.slice(count, rows.rows() - count);
  for (const Storage kind : kinds()) {
    const Corpus corpus = compress(stored, {kind}, Metric::kDot);
    EXPECT_GE(corpus.recall(rows.view().slice(0, count)), 0.95) << to_string(kind);
  }
}

TEST_P(CodesRecall, ACodebookIsTrainedAgainAtADoublingOnlyIfTheRowsHaveDrifted) {
  const Vectors rows = random().vectors(400, 8);
  const Corpus corpus = compress(rows, {kinds().back()});
  const Corpus alike = corpus.appended(random().vectors(400, 8).view());
  EXPECT_TRUE(index::share_codebook(corpus, alike));
  const Corpus drifting = alike.appended(rows.shifted(5).view());
  EXPECT_TRUE(index::share_codebook(corpus, drifting));
  EXPECT_FALSE(index::share_codebook(corpus, drifting.appended(rows.shifted(5).view())));
}

TEST_P(CodesRecall, AFileAndItsReaderFollowANewCodebook) {
  const Vectors rows =
      random().vectors(kEnough, 8).followed_by(random().vectors(kEnough, 8).shifted(9));
  Strings ids;
  for (const std::int64_t row : first_rows(rows.rows())) {
    ids.push_back(std::to_string(row));
  }
  const TemporaryFile file;
  Collection writer(file.path(), {.metric = Metric::kEuclidean,
                                  .storage = kinds().back(),
                                  .index = Index::kHnsw,
                                  .device = device().id()});
  writer.add({ids.begin(), ids.begin() + kEnough}, rows.view().slice(0, kEnough));
  Collection reader(file.path(), {.device = device().id(), .read_only = true});
  writer.add({ids.begin() + kEnough, ids.end()}, rows.view().slice(kEnough, kEnough));
  EXPECT_TRUE(reader.refresh());
  EXPECT_EQ(to_vector(reader.snapshot().search(rows.view(), 1).rows), first_rows(rows.rows()));
  EXPECT_EQ(Collection::check(file.path()), rows.rows());
}

TEST_P(CodesRecall, OnlyTheQueriesThatNeedMoreCandidatesGetThemAndKeepTheirFilters) {
  const std::size_t count = sized(4'000, 400);
  // Seen from the middle of all rows, those of the tight cluster have nearly the same code.
  const Vectors rows =
      random()
          .vectors(count, kTopicDim)
          .followed_by(random().vectors(count / 2, kTopicDim).scaled(1e-3F).shifted(2));
  const RowNumbers own{3, static_cast<std::int64_t>(count) + 1, 8, -1,
                       static_cast<std::int64_t>(count) + 6};
  const Corpus corpus = compress(rows, {kinds().back()});
  RowNumbers even;
  for (std::int64_t row = 0; row < static_cast<std::int64_t>(rows.rows()); row += 2) {
    even.push_back(row);
  }
  const SearchOptions exactly{.exact = true};
  const Neighbors best = corpus.neighbors(2, MatrixView::of(own), exactly);
  SearchOptions options{.allow = RowFilter::rows(MatrixView::of(even)),
                        .exclude = RowFilter::per_query(best.rows.view())};
  const Neighbors found = corpus.neighbors(5, MatrixView::of(own), options);
  EXPECT_NE(found.plan.reason.find("too few for"), std::string::npos) << found.plan.reason;
  options.exact = true;
  const Neighbors exact = corpus.neighbors(5, MatrixView::of(own), options);
  for (const std::size_t query : {1, 3, 4}) {
    EXPECT_TRUE(std::ranges::equal(found.rows.row(query), exact.rows.row(query))) << query;
  }

  const MatrixView query = rows.view().slice(count + 1, 1);
  const Neighbors fixed = corpus.search(query, 5, {.ef = 20});
  EXPECT_NE(fixed.plan.reason.find("best 20 codes decide;"), std::string::npos)
      << fixed.plan.reason;
}

TEST_P(CodesRecall, RowsThatShareAMeanAreRankedAsWellUnderDotAsUnderCosine) {
  const Vectors rows = normalized(random().vectors(sized(4'000, 300), 128).shifted(4));
  const Vectors queries = normalized(random().vectors(sized(100, 20), 128).shifted(4));
  for (const Storage kind : kinds()) {
    SCOPED_TRACE(to_string(kind));
    // A fixed number of candidates shows how well the codes themselves do.
    const SearchOptions options{.ef = kind == Storage::kInt8 ? 10 : sized(100, 30)};
    const auto recall = [&](const Corpus& corpus) {
      return corpus.recall(queries.view(), 10, options);
    };
    const Corpus by_dot = compress(rows, {kind}, Metric::kDot);
    EXPECT_GE(recall(by_dot), recall(compress(rows, {kind}, Metric::kCosine)) - 0.1);

    const TemporaryFile file;
    by_dot.save(file.path());
    const Corpus loaded = Corpus::load(file.path(), {.device = device().id()});
    EXPECT_TRUE(is_part_of(loaded.search(queries.view(), 10, options),
                           by_dot.search(queries.view(), 10, options)));
  }
}

TEST_P(CodesRecall, CodesAloneRankAndDecodeAsWellUnderDotAsUnderCosine) {
  const Vectors rows = normalized(random().vectors(sized(4'000, 300), 128).shifted(4));
  const Vectors queries = normalized(random().vectors(sized(100, 20), 128).shifted(4));
  const Corpus exact(rows.view(), {.device = "cpu"});
  const Neighbors best = exact.search(queries.view(), 10);
  const std::vector<std::int64_t> first{0};
  for (const Storage kind : kinds()) {
    SCOPED_TRACE(to_string(kind));
    const auto measure = [&](Metric metric) {
      const Corpus corpus = compress(rows, {.kind = kind, .originals = Originals::kNone}, metric);
      const Neighbors found = corpus.search(queries.view(), 10);
      double recall = 0;
      for (std::size_t query = 0; query < found.rows.rows(); ++query) {
        for (const std::int64_t row : found.rows.row(query)) {
          recall += static_cast<double>(std::ranges::count(best.rows.row(query), row));
        }
      }
      const Array<float> decoded = corpus.gather(MatrixView::of(first));
      const Array<float> original = exact.gather(MatrixView::of(first));
      double squares = 0;
      for (std::size_t col = 0; col < original.cols(); ++col) {
        squares += std::pow(decoded(0, col) - original(0, col), 2);
      }
      return std::pair(recall / 10 / static_cast<double>(found.rows.rows()), std::sqrt(squares));
    };
    const auto [recall, error] = measure(Metric::kDot);
    const auto [cosine_recall, cosine_error] = measure(Metric::kCosine);
    EXPECT_GE(recall, cosine_recall - 0.1);
    EXPECT_LE(error, 1.5 * cosine_error);
  }
}

TEST_P(CodesRecall, DistancesBeyondTheRangeOfCodesAreRightOrRefused) {
  const Vectors rows = random().vectors(sized(2'000, 200), 6);
  const Vectors queries = random().vectors(3, 6);
  for (const Storage kind : kinds()) {
    SCOPED_TRACE(to_string(kind));
    const Vectors tiny = rows.scaled(1e-25F);
    EXPECT_TRUE(is_exact(compress(tiny, {kind}), Oracle(tiny, kDistance), queries.scaled(1e-25F)));
    EXPECT_ERROR(compress(tiny, {kind, Originals::kNone}), .says = {"too close", "originals"});

    const Vectors huge = rows.scaled(1e13F);
    const Corpus corpus = compress(huge, {kind});
    const Oracle oracle(huge, kDistance);
    EXPECT_GE(corpus.recall(queries.scaled(1e18F).view()), 0.9);
    Vectors far = queries;
    far[1][2] = 1e20F;
    EXPECT_ERROR(corpus.search(far.view()), .says = {"query 1", "cannot hold"}, .row = 1);
    EXPECT_TRUE(is_exact(corpus, oracle, far, {}, {.exact = true}));
  }
}

}  // namespace
}  // namespace nearfield::test
