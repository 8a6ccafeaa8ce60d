// Corpora made from batches and from other corpora.
#include <cmath>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Appended);
NEARFIELD_DEVICE_SUITE(Batches);
NEARFIELD_DEVICE_SUITE(Transfer);

/// Gives `rows` in batches of these sizes, each of which is gone by the next call.
Corpus::BatchSource batches_of(const Vectors& rows, const Sizes& sizes) {
  return [&rows, sizes, batch = Vectors(0, 0), index = std::size_t{0},
          first = std::size_t{0}]() mutable -> std::optional<MatrixView> {
    if (index == sizes.size()) {
      return std::nullopt;
    }
    batch = rows.slice(first, sizes[index++]);
    first += batch.rows();
    return batch.view();
  };
}

TEST_P(Appended, EverySnapshotOfAChainKeepsItsOwnRows) {
  const Format format{Metric::kEuclidean, Storage::kF16};
  const Vectors rows = random().vectors(sized(90'000, 1'400), 5);
  const Vectors queries = random().vectors(batch(), 5);
  std::vector<Corpus> chain{make_corpus(Vectors(0, 5), format)};
  for (const std::size_t count :
       sizes({1, 0, 254, 1, 1, 700, 4'096, 80'000, 3}, {1, 0, 256, 900})) {
    chain.push_back(chain.back().appended(rows.view().slice(chain.back().size(), count)));
  }
  for (const Corpus& corpus : chain) {
    const Oracle oracle(rows.slice(0, corpus.size()), format);
    EXPECT_TRUE(is_exact(corpus, oracle, queries));
    EXPECT_TRUE(has_bits(gather_all(corpus), oracle.stored()));
  }
}

TEST_P(Appended, ManySmallAppendsEqualOneLargeOne) {
  const Vectors rows = random().vectors(sized(3'500, 420), sized(300, 20));
  Corpus corpus = make_corpus(rows.slice(0, 7));
  while (corpus.size() < rows.rows()) {
    corpus = corpus.appended(rows.view().slice(corpus.size(), 7));
  }
  const Vectors queries = random().vectors(batch(), rows.dim());
  EXPECT_TRUE(is_exact(corpus, Oracle(rows, {}), queries));
  EXPECT_TRUE(is_part_of(corpus.search(queries.view()), make_corpus(rows).search(queries.view())));
  EXPECT_LT(corpus.shards().size(), 20U);
}

TEST_P(Appended, ForksOfOneSnapshotDoNotSeeEachOther) {
  const Vectors queries = random().vectors(batch(), 6);
  const Vectors start = random().vectors(41, 6);
  // After an append there is spare room, which only one fork can have.
  const Corpus root = make_corpus(start.slice(0, 40)).appended(start.view().slice(40, 1));
  std::vector<std::pair<Corpus, Vectors>> forks{{root, start}};
  for (std::size_t index = 0; index < sized(24, 6); ++index) {
    const auto [parent, rows] = forks[index / 2];
    const Vectors more = random().vectors(1 + random().below(9), 6);
    forks.emplace_back(parent.appended(more.view()), rows.followed_by(more));
  }
  for (const auto& [corpus, rows] : forks) {
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_TRUE(is_exact(corpus, Oracle(rows, {}), queries));
  }
}

TEST_P(Appended, ARefusedAppendChangesNothing) {
  const Vectors rows = random().vectors(60, 4);
  const Corpus corpus = make_corpus(rows.slice(0, 29)).appended(rows.view().slice(29, 1));
  Vectors bad = random().vectors(20, 4).scaled(50);
  bad[7][2] = NAN;
  for (compute::Device* place : places()) {
    EXPECT_ERROR(corpus.appended(upload(*place, bad.view())), .says = {"row 7"}, .row = 7);
  }
  const Vectors queries = random().vectors(batch(), 4);
  EXPECT_TRUE(is_exact(corpus, Oracle(rows.slice(0, 30), {}), queries, {.k = 60}));
  const Corpus longer = corpus.appended(rows.view().slice(30, 3));
  EXPECT_TRUE(is_exact(longer, Oracle(rows.slice(0, 33), {}), queries, {.k = 60}));
  EXPECT_EQ(longer.shards().size(), corpus.shards().size()) << "the room was given back";
}

TEST_P(Appended, SharesTheExistingRowsAndOutlivesTheirCorpus) {
  const Vectors rows = random().vectors(500, 8);
  std::optional<Corpus> older = make_corpus(rows.slice(0, 300));
  const Corpus newer = older->appended(on_device(rows.view().slice(300, 200)));
  EXPECT_EQ(first_row_address(newer), first_row_address(*older));
  older.reset();
  trim();
  EXPECT_TRUE(has_bits(gather_all(newer), rows));
}

TEST_P(Batches, OfAnySizeMakeOneCorpus) {
  const Sizes counts = sizes({0, 1, 255, 0, 5'000, 3, 70'000, 11}, {0, 1, 255, 0, 500, 3});
  const Vectors rows = random().vectors(sized(75'270, 759), 7);
  for (const Storage storage : kStorages) {
    const Format format{.storage = storage};
    const Corpus corpus = Corpus::from_batches(batches_of(rows, counts), options_for(format));
    const Oracle oracle(rows, format);
    EXPECT_TRUE(has_bits(gather_all(corpus), oracle.stored()));
    EXPECT_TRUE(is_exact(corpus, oracle, random().vectors(batch(), 7)));
  }
}

TEST_P(Batches, ABadRowIsNamedByItsNumberInTheWholeInput) {
  Vectors rows = random().vectors(30, 3);
  rows[23][0] = INFINITY;
  EXPECT_ERROR(Corpus::from_batches(batches_of(rows, {10, 10, 10}), options_for({})),
               .says = {"row 23"}, .row = 23);
}

TEST_P(Batches, MustAgreeOnTheDimension) {
  const Vectors narrow(5, 3, 1);
  const Vectors wide(5, 4, 1);
  bool is_first = true;
  const auto next = [&] { return std::exchange(is_first, false) ? narrow.view() : wide.view(); };
  EXPECT_ERROR(Corpus::from_batches(next, options_for({})), .says = {"row 5", "4", "3"}, .row = 5);
}

TEST_P(Batches, AtLeastOneIsNeeded) {
  const Vectors none(0, 3);
  EXPECT_ERROR(Corpus::from_batches(batches_of(none, {}), options_for({})), .says = {"batch"});
  EXPECT_EQ(Corpus::from_batches(batches_of(none, {0}), options_for({})).dim(), 3U);
}

TEST_P(Batches, AnExceptionFromTheSourcePassesThrough) {
  const Vectors rows(5, 3, 1);
  bool is_first = true;
  const auto next = [&] {
    return std::exchange(is_first, false) ? rows.view() : throw std::range_error("unreadable");
  };
  EXPECT_THROW(static_cast<void>(Corpus::from_batches(next, options_for({}))), std::range_error);
}

TEST_P(Transfer, KeepsEveryStoredBitInBothDirections) {
  const Vectors rows = random().vectors(sized(4'000, 290), 13);
  const Vectors queries = random().vectors(batch(), 13);
  for (const Format format : kFormats) {
    const Oracle oracle(rows, format);
    const Corpus original =
        make_corpus(rows.slice(0, 100), format).appended(rows.view().slice(100, rows.rows() - 100));
    const Corpus on_cpu = original.to("cpu");
    const Corpus back = on_cpu.to(device().id());
    EXPECT_EQ(on_cpu.device(), "cpu");
    EXPECT_EQ(back.device(), device().id());
    for (const Corpus& corpus : {on_cpu, back}) {
      EXPECT_TRUE(has_bits(gather_all(corpus), oracle.stored())) << format;
      EXPECT_TRUE(is_exact(corpus, oracle, queries));
    }
  }
}

TEST_P(Transfer, AnEmptyCorpusKeepsItsFormat) {
  const Corpus moved = make_corpus(Vectors(0, 9), {Metric::kDot, Storage::kF16}).to("cpu");
  EXPECT_EQ(moved.size(), 0U);
  EXPECT_EQ(moved.dim(), 9U);
  EXPECT_EQ(moved.metric(), Metric::kDot);
  EXPECT_EQ(moved.storage(), Storage::kF16);
}

}  // namespace
}  // namespace nearfield::test
