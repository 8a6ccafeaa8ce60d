// RowSet.
#include <cstddef>
#include <set>
#include <vector>

#include "support/device_test.h"
#include "support/errors.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(RowSets);

/// The members of a set, found by searching a corpus of equal rows.
RowNumbers members(const Corpus& corpus, const RowSet& set) {
  const Neighbors found =
      corpus.search(Vectors(1, corpus.dim(), 1).view(), corpus.size(), {.allow = set});
  RowNumbers rows = to_vector(found.rows);
  rows.resize(found.counts(0, 0));
  return rows;
}

TEST_P(RowSets, AddRemoveAndClearChangeTheMembers) {
  const Corpus corpus = make_corpus(Vectors(70, 2, 1));
  for (compute::Device* place : places()) {
    RowSet set = corpus.row_set();
    EXPECT_EQ(set.capacity(), 70U);
    EXPECT_EQ(members(corpus, set), RowNumbers{});
    set.add(upload(*place, MatrixView::of(RowNumbers{69, 0, -1, 32, 31, 32})));
    EXPECT_EQ(members(corpus, set), (RowNumbers{0, 31, 32, 69}));
    set.remove(upload(*place, MatrixView::of(RowNumbers{-1, 32, 5})));
    EXPECT_EQ(members(corpus, set), (RowNumbers{0, 31, 69}));
    set.clear();
    EXPECT_EQ(members(corpus, set), RowNumbers{});
  }
}

TEST_P(RowSets, CopiesShareTheMembers) {
  const Corpus corpus = make_corpus(Vectors(9, 2, 1));
  const RowSet set = corpus.row_set();
  RowSet copy = set;
  copy.add(MatrixView::of(RowNumbers{4}));
  EXPECT_EQ(members(corpus, set), RowNumbers{4});
}

TEST_P(RowSets, ResultsFedBackAreNeverFoundAgain) {
  const Vectors rows = random().vectors(sized(900, 70), 8);
  const Corpus corpus = make_corpus(rows);
  const Oracle oracle(rows, {});
  RowSet seen = corpus.row_set();
  const Vectors queries = random().vectors(5, 8);
  const MatrixView device_queries = on_device(queries.view());

  // Every step is enqueued before any is read.
  std::vector<Neighbors> steps;
  for (std::size_t step = 0; step < sized(40, 4); ++step) {
    steps.push_back(corpus.search(device_queries, 10, {.exclude = seen}));
    seen.add(steps.back().rows.view());
  }
  std::set<std::size_t> expected;
  const auto is_new = [&](std::size_t /*query*/, std::size_t row) {
    return !expected.contains(row);
  };
  for (const Neighbors& step : steps) {
    ASSERT_TRUE(oracle.accepts(step, queries, {.is_eligible = is_new}));
    const RowNumbers found = to_vector(step.rows);
    expected.insert(found.begin(), found.end());
  }
}

TEST_P(RowSets, ASetServesOlderSnapshotsButNotLongerOnes) {
  const Corpus older = make_corpus(Vectors(35, 2, 1));
  const Corpus newer = older.appended(Vectors(70, 2, 1).view());
  EXPECT_ERROR(members(newer, older.row_set()), .code = ErrorCode::kInvalidArgument);

  RowSet of_newer = newer.row_set();
  of_newer.add(MatrixView::of(RowNumbers{3, 35, 100}));
  EXPECT_EQ(members(older, of_newer), RowNumbers{3});
}

TEST_P(RowSets, ChangesTakeEffectInCallOrderWhateverTheirStreams) {
  const Corpus corpus = make_corpus(Vectors(50, 2, 1));
  const MatrixView query = on_device(Vectors(1, 2, 1).view());
  const MatrixView first = on_device(MatrixView::of(RowNumbers{0}));
  const auto writer = device().make_queue();
  const auto reader = device().make_queue();
  RowSet set = corpus.row_set();

  delay(device(), *writer);
  set.add(first, writer->stream());
  delay(device(), *reader);
  const Neighbors without = corpus.search(query, 1, {.exclude = set, .stream = reader->stream()});
  set.clear(writer->stream());
  const Neighbors with = corpus.search(query, 1, {.exclude = set, .stream = writer->stream()});
  EXPECT_EQ(to_vector(with.rows), RowNumbers{0});
  EXPECT_EQ(to_vector(without.rows), RowNumbers{1});
}

TEST_P(RowSets, ANumberOutOfRangeIsRefusedOnTheHostAndIgnoredOnAGpu) {
  const Corpus corpus = make_corpus(Vectors(40, 2, 1));
  RowSet set = corpus.row_set();
  const RowNumbers numbers{1, 40, -2};
  EXPECT_ERROR(set.add(MatrixView::of(numbers)), .says = {"40"});
  EXPECT_EQ(members(corpus, set), RowNumbers{});
  if (is_gpu()) {
    set.add(on_device(MatrixView::of(numbers)));
    EXPECT_EQ(members(corpus, set), RowNumbers{1});
  }
}

}  // namespace
}  // namespace nearfield::test
