// allow, exclude and threshold.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Filters);

using Flags = std::vector<std::uint8_t>;

Flags flags_of(std::span<const std::int64_t> rows, std::size_t size) {
  Flags flags(size);
  for (const std::int64_t row : rows) {
    if (row >= 0) {
      flags[row] = 1;
    }
  }
  return flags;
}

Request only(const Flags& flags, bool wanted = true, std::size_t k = 10) {
  return {.k = k, .is_eligible = [&flags, wanted](std::size_t /*query*/, std::size_t row) {
            return (flags[row] != 0) == wanted;
          }};
}

/// Row numbers for each query, as one list.
struct Lists {
  RowNumbers offsets{0};
  RowNumbers rows{};
  std::vector<Flags> flags{};

  void add(std::span<const std::int64_t> list, std::size_t size) {
    rows.insert(rows.end(), list.begin(), list.end());
    offsets.push_back(std::ssize(rows));
    flags.push_back(flags_of(list, size));
  }
  [[nodiscard]] MatrixView matrix() const {
    return MatrixView::of(rows.data(), flags.size(), rows.size() / flags.size());
  }
  [[nodiscard]] Request request(bool wanted, std::size_t k = 10) const {
    return {.k = k, .is_eligible = [this, wanted](std::size_t query, std::size_t row) {
              return (flags[query][row] != 0) == wanted;
            }};
  }
};

TEST_P(Filters, MasksOfEverySelectivityLeaveTheBestEligibleRows) {
  const Vectors rows = random().vectors(sized(10'007, 701), 14);
  const Vectors queries = random().vectors(batch(), 14);
  const Corpus corpus = make_corpus(rows);
  const Oracle oracle(rows, {});
  for (const std::size_t per_mille : sizes({1'000, 500, 100, 10, 1, 0}, {1'000, 500, 10, 0})) {
    Flags flags(rows.rows());
    std::ranges::generate(flags, [&] { return random().below(1'000) < per_mille ? 200 : 0; });
    for (compute::Device* place : places()) {
      const RowFilter mask = RowFilter::mask(upload(*place, MatrixView::of(flags)));
      EXPECT_TRUE(is_exact(corpus, oracle, queries, only(flags), {.allow = mask}));
      EXPECT_TRUE(is_exact(corpus, oracle, queries, only(flags, false), {.exclude = mask}));
    }
  }
}

TEST_P(Filters, AMaskOpposedToTheQueryStillFillsK) {
  const Vectors rows = random().vectors(sized(9'000, 1'300), 7);
  const Vectors queries = random().vectors(1, 7).pick(RowNumbers(5, 0));
  for (const Metric metric : kMetrics) {
    const Corpus corpus = make_corpus(rows, {.metric = metric});
    const RowNumbers best = to_vector(corpus.search(queries.view().slice(0, 1), 1'000).rows);
    const Flags flags = flags_of(best, rows.rows());
    for (const std::size_t k : sizes({10, 1'100}, {10})) {
      EXPECT_TRUE(is_exact(corpus, Oracle(rows, {.metric = metric}), queries, only(flags, false, k),
                           {.exclude = RowFilter::mask(MatrixView::of(flags))}));
    }
  }
}

TEST_P(Filters, AMaskMayBeStridedBools) {
  const Vectors rows = random().vectors(70, 3);
  const Vectors doubled = random().integers(70, 2, 0, 1);
  const std::vector<std::byte> bytes = converted(doubled, DType::kBool);
  Flags flags;
  for (std::size_t row = 0; row < 70; ++row) {
    flags.push_back(doubled[row][0] != 0 ? 1 : 0);
  }
  MatrixView mask = MatrixView::of(bytes.data(), DType::kBool, 1, 70);
  mask.col_stride = 2;
  for (compute::Device* place : places()) {
    EXPECT_TRUE(is_exact(make_corpus(rows), Oracle(rows, {}), random().vectors(1, 3),
                         only(flags, true, 70), {.allow = RowFilter::mask(upload(*place, mask))}));
  }
}

TEST_P(Filters, RowNumbersMayBeUnsortedRepeatedOrAbsent) {
  const Format format{Metric::kEuclidean, Storage::kF16};
  const Vectors rows = random().vectors(sized(5'000, 400), 14);
  const Vectors queries = random().vectors(batch(), 14);
  const Corpus corpus = make_corpus(rows, format);
  const Oracle oracle(rows, format);
  for (const std::size_t count : sizes({0, 1, 8, 300, 9'000}, {0, 8, 700})) {
    const RowNumbers numbers = random().row_numbers(count, rows.rows());
    const Flags flags = flags_of(numbers, rows.rows());
    for (compute::Device* place : places()) {
      const RowFilter list = RowFilter::rows(upload(*place, MatrixView::of(numbers)));
      EXPECT_TRUE(is_exact(corpus, oracle, queries, only(flags), {.allow = list}));
      EXPECT_TRUE(is_exact(corpus, oracle, queries, only(flags, false), {.exclude = list}));
    }
  }
}

TEST_P(Filters, RowNumbersMayHaveAnyIntegerType) {
  using enum DType;
  const Corpus corpus = make_corpus(Vectors(100, 2, 1));
  const Vectors query(1, 2, 1);
  for (const DType dtype : {kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64}) {
    const std::vector<std::byte> bytes = converted({{99, 4, 31, 4}}, dtype);
    for (compute::Device* place : places()) {
      const MatrixView numbers = upload(*place, MatrixView::of(bytes.data(), dtype, 1, 4));
      for (const RowFilter& allow : {RowFilter::rows(numbers), RowFilter::per_query(numbers)}) {
        EXPECT_EQ(to_vector(corpus.search(query.view(), 4, {.allow = allow}).rows),
                  (RowNumbers{4, 31, 99, -1}));
      }
    }
  }
}

TEST_P(Filters, EachQueryMayHaveItsOwnRows) {
  const Vectors rows = random().vectors(sized(4'000, 400), 10);
  const Corpus corpus = make_corpus(rows);
  const Oracle oracle(rows, {});
  for (const std::size_t count : both_paths()) {
    const Vectors queries = random().vectors(count, 10);
    for (const std::size_t width : sizes({0, 1, 33, 1'000, 5'000}, {0, 7, 2'100})) {
      Lists lists;
      for (std::size_t query = 0; query < count; ++query) {
        lists.add(random().row_numbers(width, rows.rows()), rows.rows());
      }
      for (compute::Device* place : places()) {
        const RowFilter filter = RowFilter::per_query(upload(*place, lists.matrix()));
        EXPECT_TRUE(oracle.accepts(search(corpus, queries.view(), 10, {.allow = filter}), queries,
                                   lists.request(true)));
        EXPECT_TRUE(oracle.accepts(search(corpus, queries.view(), 10, {.exclude = filter}), queries,
                                   lists.request(false)));
      }
    }
  }
}

TEST_P(Filters, ExcludingEarlierResultsGivesTheNextOnes) {
  const Vectors rows = random().vectors(sized(6'000, 600), 10);
  const Corpus corpus = make_corpus(rows, {Metric::kDot, Storage::kF16});
  for (const std::size_t count : sizes({2, 300}, {2, 6})) {
    const MatrixView queries = on_device(random().vectors(count, 10).view());
    const Neighbors first = corpus.search(queries, 30);
    const Neighbors next =
        corpus.search(queries, 30, {.exclude = RowFilter::per_query(first.rows.view())}).to_host();
    const Neighbors both = corpus.search(queries, 60).to_host();
    for (std::size_t query = 0; query < count; ++query) {
      ASSERT_TRUE(std::ranges::equal(next.rows.row(query), both.rows.row(query).last(30))) << query;
    }
  }
}

TEST_P(Filters, ListsForEachQueryMayDifferInLength) {
  const Format format{.metric = Metric::kEuclidean};
  const Vectors rows = random().vectors(sized(3'000, 400), 10);
  const Corpus corpus = make_corpus(rows, format);
  const Oracle oracle(rows, format);
  for (const std::size_t count : sizes({3, 300}, {3, 6})) {
    const Vectors queries = random().vectors(count, 10);
    Lists lists;
    for (std::size_t query = 0; query < count; ++query) {
      const std::size_t length = Sizes{rows.rows() * 2, 0, 5, 90}[query % 4];
      lists.add(random().row_numbers(length, rows.rows()), rows.rows());
    }
    const RowFilter filter = RowFilter::ragged(lists.offsets, lists.rows);
    for (const std::size_t k : {10, 1'025}) {
      EXPECT_TRUE(oracle.accepts(search(corpus, queries.view(), k, {.allow = filter}), queries,
                                 lists.request(true, k)));
      EXPECT_TRUE(oracle.accepts(search(corpus, queries.view(), k, {.exclude = filter}), queries,
                                 lists.request(false, k)));
    }
  }
}

TEST_P(Filters, AllowExcludeAndThresholdCombineInEveryForm) {
  const Vectors rows = random().vectors(sized(2'000, 300), 6);
  const Vectors queries = random().vectors(batch(), 6);
  const Corpus corpus = make_corpus(rows);
  const Oracle oracle(rows, {});
  const RowNumbers common = random().row_numbers(rows.rows(), rows.rows());
  const RowNumbers other = random().row_numbers(rows.rows(), rows.rows());
  const Flags common_flags = flags_of(common, rows.rows());
  const Flags other_flags = flags_of(other, rows.rows());
  Lists lists;
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    lists.add(random().row_numbers(rows.rows(), rows.rows()), rows.rows());
  }

  const std::vector<std::pair<RowFilter, Request>> forms{
      {RowFilter::rows(MatrixView::of(common)), only(common_flags)},
      {RowFilter::mask(MatrixView::of(other_flags)), only(other_flags)},
      {RowFilter::per_query(lists.matrix()), lists.request(true)}};
  for (const auto& allow : forms) {
    for (const auto& exclude : forms) {
      const auto is_eligible = [&](std::size_t query, std::size_t row) {
        return allow.second.is_eligible(query, row) && !exclude.second.is_eligible(query, row);
      };
      const Neighbors found =
          search(corpus, queries.view(), 20,
                 {.allow = allow.first, .exclude = exclude.first, .threshold = 0.6F});
      EXPECT_TRUE(oracle.accepts(found, queries, {20, is_eligible, 0.6F}));
    }
  }
}

TEST_P(Filters, AThresholdKeepsScoresEqualToIt) {
  const Vectors rows = random().vectors(sized(5'000, 400), 18);
  const Vectors query = random().vectors(1, 18);
  for (const Format format : kFormats) {
    const Corpus corpus = make_corpus(rows, format);
    const float fifth = corpus.search(query.view(), 5).scores(0, 4);
    const float best = format.metric == Metric::kEuclidean ? -kInfinity : kInfinity;
    for (const std::size_t count : both_paths()) {
      const Vectors queries = query.pick(RowNumbers(count, 0));
      const auto counts = [&](float threshold) {
        return to_vector(search(corpus, queries.view(), 10, {.threshold = threshold}).counts);
      };
      EXPECT_EQ(counts(fifth), RowNumbers(count, 5)) << format;
      EXPECT_EQ(counts(std::nextafter(fifth, best)), RowNumbers(count, 4)) << format;
    }
  }
}

TEST_P(Filters, AThresholdMayPassEverythingOrNothing) {
  const Vectors rows = random().vectors(sized(2'000, 270), 5);
  const Vectors queries = random().vectors(batch(), 5);
  for (const Metric metric : kMetrics) {
    const Corpus corpus = make_corpus(rows, {.metric = metric});
    const Oracle oracle(rows, {.metric = metric});
    for (const float threshold : {-kInfinity, -1.0F, 0.0F, 1e30F, kInfinity}) {
      EXPECT_TRUE(
          is_exact(corpus, oracle, queries, {.threshold = threshold}, {.threshold = threshold}))
          << threshold;
    }
  }
}

TEST_P(Filters, AFilterLastsOneCall) {
  const Corpus corpus = make_corpus(Vectors(5, 2, 1));
  const Vectors query(1, 2, 1);
  const RowNumbers first{0};
  const RowFilter filter = RowFilter::rows(MatrixView::of(first));
  EXPECT_EQ(corpus.search(query.view(), 1, {.exclude = filter}).rows(0, 0), 1);
  EXPECT_EQ(corpus.search(query.view(), 1).rows(0, 0), 0);
}

}  // namespace
}  // namespace nearfield::test
