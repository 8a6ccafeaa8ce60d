// Each refusal has its code, says what is wrong, and names the row.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Refusals);

/// A matrix of any size, all of whose elements are one number.
MatrixView ones(std::size_t rows, std::size_t cols) {
  static constexpr float kOne = 1;
  return {.data = &kOne, .rows = rows, .cols = cols};
}

TEST_P(Refusals, TheFirstRowThatIsNotFiniteIsNamed) {
  const std::size_t first = sized(20'007, 207);
  for (const float value : {NAN, INFINITY, -INFINITY}) {
    Vectors rows(first * 2, 5, 1);
    rows[first][4] = value;
    rows[first + 1][0] = rows[first * 2 - 1][0] = NAN;
    for (const Storage storage : kStorages) {
      for (compute::Device* place : places()) {
        const MatrixView input = upload(*place, rows, {.dtype = compute::dtype_for(storage)});
        EXPECT_ERROR(Corpus(input, options_for({Metric::kDot, storage})),
                     .says = {"row " + std::to_string(first), "NaN"}, .row = first);
      }
    }
  }
}

TEST_P(Refusals, AZeroVectorHasNoCosine) {
  const Vectors rows{{1, 0}, {-0.0F, 0}};
  EXPECT_ERROR(make_corpus(rows), .says = {"row 1", "zero", "cosine"}, .row = 1);
  EXPECT_ERROR(make_corpus(rows.slice(0, 1)).search(rows.view()),
               .says = {"query 1", "zero", "cosine"}, .row = 1);
}

TEST_P(Refusals, ValuesAreRefusedExactlyWhereTheStorageOverflows) {
  const Format half{Metric::kDot, Storage::kF16};
  EXPECT_TRUE(has_bits(gather_all(make_corpus({{-65'519.9F}}, half)), {{-65'504}}));
  EXPECT_ERROR(make_corpus({{1}, {-65'520}}, half), .says = {"row 1", "f16"}, .row = 1);
  const std::vector<double> beyond_float{1, 1e39};
  EXPECT_ERROR(Corpus(MatrixView::of(beyond_float.data(), 2, 1), options_for({})),
               .says = {"row 1"}, .row = 1);
}

TEST_P(Refusals, TheFirstBadQueryOnTheHostIsNamedWhereverResultsGo) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  Vectors queries(sized(3'000, 12), 2, 1);
  queries[7][1] = NAN;
  queries[queries.rows() - 1][0] = INFINITY;
  for (const Output output : {Output::kHost, Output::kDevice}) {
    EXPECT_ERROR(corpus.search(queries.view(), 1, {.output = output}), .says = {"query 7", "NaN"},
                 .row = 7);
  }
  EXPECT_ERROR(corpus.within(queries.view(), 0), .says = {"query 7"}, .row = 7);
  EXPECT_EQ(corpus.search(queries.view().slice(0, 1)).counts(0, 0), 3);
}

TEST_P(Refusals, AWrongDimensionNamesBoth) {
  const Corpus corpus = make_corpus(Vectors(3, 384, 1));
  const Vectors narrow(2, 383, 1);
  EXPECT_ERROR(corpus.search(narrow.view()), .says = {"dimension 383", "384"}, .row = 0);
  EXPECT_ERROR(corpus.scores(narrow.view()), .says = {"dimension 383", "384"}, .row = 0);
  EXPECT_ERROR(corpus.within(narrow.view(), 0), .says = {"dimension 383", "384"}, .row = 0);
  EXPECT_ERROR(corpus.appended(narrow.view()), .says = {"dimension 383", "384"}, .row = 0);
}

TEST_P(Refusals, LimitsAreNamedBeforeAnyWorkIsDone) {
  EXPECT_ERROR(Corpus(ones(1, 0), options_for({})), .says = {"dimension"});
  EXPECT_ERROR(Corpus(ones(1, kMaxDim + 1), options_for({})), .says = {"65536"});
  EXPECT_ERROR(Corpus(ones(kMaxRows + 1, 1), options_for({})), .says = {"4294967294"});

  const Corpus corpus(ones(3, 1), options_for({}));
  EXPECT_ERROR(corpus.appended(ones(kMaxRows - 2, 1)), .says = {"4294967294"});
  EXPECT_ERROR(corpus.search(ones(1, 1), 0), .says = {"k is 0"});
  EXPECT_ERROR(corpus.search(ones(2, 1), kMaxResults / 2 + 1), .says = {"2147483648"});
  EXPECT_ERROR(corpus.search(ones(2, 1), SIZE_MAX / 2 + 1), .says = {"2147483648"});
  EXPECT_ERROR(corpus.neighbors(kMaxResults), .says = {"2147483648"});
  EXPECT_ERROR(topk(ones(2, 1), kMaxResults), .says = {"2147483648"});
}

TEST_P(Refusals, AnAllocationThatFailsLeavesTheDeviceUsable) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  EXPECT_ERROR(device().allocator().allocate(std::size_t{1} << 50), .code = ErrorCode::kOutOfMemory,
               .says = {"bytes"});
  EXPECT_EQ(corpus.search(ones(1, 2)).counts(0, 0), 3);
}

TEST_P(Refusals, FiltersMustFitTheCorpusAndTheQueries) {
  const Corpus corpus = make_corpus(Vectors(10, 2, 1));
  const auto allowing = [&](const RowFilter& filter) {
    return corpus.search(ones(2, 2), 1, {.allow = filter});
  };
  const RowNumbers numbers{0, 1, 17};
  const RowNumbers negative{-2};
  const std::vector<std::uint64_t> huge{UINT64_MAX};
  const std::vector<std::uint8_t> flags(9);
  EXPECT_ERROR(allowing(RowFilter::rows(MatrixView::of(numbers))), .says = {"17", "10"});
  EXPECT_ERROR(allowing(RowFilter::rows(MatrixView::of(negative))), .says = {"-2"});
  EXPECT_ERROR(allowing(RowFilter::rows(MatrixView::of(huge))), .says = {"10"});
  EXPECT_ERROR(allowing(RowFilter::rows(ones(1, 1))), .says = {"integer"});
  EXPECT_ERROR(allowing(RowFilter::mask(MatrixView::of(flags))), .says = {"9", "10"});
  EXPECT_ERROR(allowing(RowFilter::mask(ones(1, 10))), .says = {"bool"});
  EXPECT_ERROR(allowing(RowFilter::per_query(MatrixView::of(numbers.data(), 1, 2))),
               .says = {"1", "2"});
  EXPECT_ERROR(allowing(RowFilter::per_query(MatrixView::of(numbers.data() + 1, 2, 1))),
               .says = {"17"});
  EXPECT_ERROR(allowing(RowFilter::ragged(RowNumbers{0, 1, 3}, numbers)), .says = {"17"});
  const RowNumbers valid = first_rows(3);
  EXPECT_ERROR(allowing(RowFilter::ragged(RowNumbers{0, 1}, valid)), .says = {"for 1 queries"});
  for (const RowNumbers& offsets : {RowNumbers{}, {0, 2, 1}, {0, 1, 4}, {-1, 0, 1}}) {
    EXPECT_ERROR(allowing(RowFilter::ragged(offsets, valid)), .says = {"offsets of allow"});
  }
}

TEST_P(Refusals, OptionsThatMakeNoSenseAreNamed) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const MatrixView query = ones(1, 2);
  EXPECT_ERROR(corpus.search(query, 1, {.threshold = NAN}), .says = {"threshold"});
  EXPECT_ERROR(corpus.within(query, NAN), .says = {"threshold"});
  EXPECT_ERROR(corpus.within(query, 0, {.threshold = 0}), .says = {"threshold"});
  EXPECT_ERROR(corpus.search(query, 1, {.method = Method::kWalk}), .says = {"walk"});
  EXPECT_ERROR(corpus.search(query, 1, {.timeout = Timeout(-1)}), .says = {"timeout"});
  EXPECT_ERROR(corpus.gather(query), .says = {"integer"});
  EXPECT_ERROR(corpus.to("abacus"), .says = {"abacus"});
}

TEST_P(Refusals, OutMustHaveTheShapeOfTheResults) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const MatrixView queries = upload(device(), Vectors(2, 2, 1));
  const Neighbors narrow = guarded_neighbors(device(), 2, 4);
  const Neighbors none;
  EXPECT_ERROR(corpus.search(queries, 5, {.out = &narrow}), .says = {"out"});
  EXPECT_ERROR(corpus.search(queries, 5, {.out = &none}), .says = {"out"});
  EXPECT_ERROR(topk(queries, 5, {.out = &narrow}), .says = {"out"});
  EXPECT_ERROR(corpus.scores(queries, {.out = &narrow.scores}), .says = {"out"});
  EXPECT_ERROR(corpus.gather(MatrixView::of(first_rows(2)), {.out = &narrow.scores}),
               .says = {"out"});
}

TEST_P(Refusals, DeviceMemoryIsNeverTouchedByTheHostOrReadMisaligned) {
  if (!is_gpu()) {
    GTEST_SKIP() << "the CPU has no memory of its own";
  }
  const Vectors rows(3, 2, 1);
  const Corpus corpus = make_corpus(rows);
  EXPECT_ERROR(corpus.search(on_device(rows.view())).rows.span(), .says = {"host"});
  EXPECT_ERROR(corpus.search(upload(device(), rows.view(), 2)), .says = {"multiples of 4"});
}

TEST_P(Refusals, OutMustHaveMemoryWhereTheResultsGo) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const auto hollow = Array<float>::borrow(nullptr, 1, 3);
  EXPECT_ERROR(corpus.scores(ones(1, 2), {.out = &hollow}), .says = {"out has no data"});

  Neighbors scattered = corpus.search(ones(1, 2), 3);
  EXPECT_ERROR(corpus.recall(ones(1, 2), 3, {.out = &scattered}), .says = {"recall", "out"});
  std::vector<float> scores(3);
  scattered.scores = Array<float>::borrow(scores.data(), 1, 3, Location::hip(7));
  EXPECT_ERROR(corpus.search(ones(1, 2), 3, {.out = &scattered}),
               .says = {"out is on hip:7", "goes to the host"});
}

TEST_P(Refusals, AViewMustDescribeAMatrix) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  EXPECT_ERROR(corpus.search({.rows = 1, .cols = 2}), .says = {"1 x 2", "no data"});
  EXPECT_ERROR(corpus.search(ones(0, 3)), .says = {"dimension 3", "holds 2"});
  EXPECT_ERROR(corpus.searcher().measure(ones(0, 2)), .says = {"at least one query"});
  EXPECT_ERROR(topk(ones(1, kMaxRows + 1), 1), .says = {"columns", "4294967294"});
}

}  // namespace
}  // namespace nearfield::test
