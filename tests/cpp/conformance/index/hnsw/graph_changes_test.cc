// The calls that make one graph from another, or from a flat corpus.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <vector>

#include "support/graph_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(GraphChanges);

TEST_P(GraphChanges, AnAppendedRowIsFoundAtOnceAndTheOldCorpusStays) {
  const Vectors rows = random().vectors(sized(1'000, 64), dim());
  const Corpus original = make_graph(rows);
  const std::vector<std::uint32_t> words = graph_words(original);
  Corpus corpus = original;
  for (std::size_t step = 0; step < sized(80, 12); ++step) {
    const Vectors row = random().vectors(1, dim());
    const RowNumbers number{static_cast<std::int64_t>(corpus.size())};
    corpus = corpus.appended(row.view());
    EXPECT_EQ(to_vector(walk(corpus, row, 1).rows), number);
    const SearchOptions others{.exclude = RowFilter::rows(MatrixView::of(number))};
    EXPECT_NE(to_vector(walk(corpus, row, 1, others).rows), number);
  }
  EXPECT_TRUE(has_sound_graph(corpus));
  EXPECT_GT(graph_of(corpus).shape.rows, rows.rows());
  EXPECT_EQ(graph_words(original), words);
}

TEST_P(GraphChanges, GrowingFromATenthEndsAtTheRecallOfABulkBuild) {
  const std::size_t steps = sized(1'000, 30);
  const std::size_t each = sized(9, 6);
  const std::size_t start = steps * each / 9;
  const Vectors rows = random().vectors(10 * start, dim());
  Corpus corpus = make_graph(rows.slice(0, start));
  for (std::size_t step = 0; step < steps; ++step) {
    corpus = corpus.appended(rows.view().slice(corpus.size(), each));
  }
  ASSERT_EQ(corpus.size(), rows.rows());
  EXPECT_TRUE(has_sound_graph(corpus));
  const Vectors queries = some_queries();
  const SearchOptions narrow{.ef = 20};
  EXPECT_GE(recall(corpus, queries, narrow), recall(make_graph(rows), queries, narrow) - leeway());
}

TEST_P(GraphChanges, BatchesAdoptedRowsAndWithIndexGiveTheSameGraph) {
  const Vectors rows = random().vectors(sized(1'500, 60), dim());
  const std::vector<std::uint32_t> words = graph_words(make_graph(rows));
  EXPECT_EQ(graph_words(make_corpus(rows, kDistance).with_index(settings())), words);

  CorpusOptions options = options_for(kDistance);
  options.index = settings();
  std::size_t given = 0;
  const auto next = [&]() -> std::optional<MatrixView> {
    given += 20;
    return given <= rows.rows() ? std::optional(rows.view().slice(given - 20, 20)) : std::nullopt;
  };
  EXPECT_EQ(graph_words(Corpus::from_batches(next, options)), words);

  if (!is_open()) {
    return;
  }
  const std::array arrays{upload(device(), rows.slice(0, 7)),
                          upload(device(), rows.slice(7, rows.rows() - 7), {.gap = 1})};
  EXPECT_EQ(
      graph_words(Corpus::adopt(arrays, {.metric = Metric::kEuclidean}).with_index(settings())),
      words);
}

TEST_P(GraphChanges, WithIndexSharesTheRowsAndRebuildsOnlyIfItMust) {
  const Corpus corpus = make_graph(random().vectors(sized(500, 40), dim()));
  const Corpus flat = corpus.with_index(Index::kFlat);
  EXPECT_EQ(flat.index(), Index::kFlat);
  EXPECT_EQ(flat.hnsw(), std::nullopt);
  EXPECT_EQ(graph_of(flat).shape.rows, 0U);
  EXPECT_EQ(first_row_address(flat), first_row_address(corpus));

  Hnsw changed = settings();
  changed.ef_search = 77;
  const Progress unexpected = [](auto... /*report*/) { ADD_FAILURE() << "it was built again"; };
  EXPECT_EQ(corpus.with_index(changed, {.progress = unexpected}).hnsw(), changed);
  changed.m = 3;
  const Corpus rebuilt = corpus.with_index(changed);
  EXPECT_EQ(graph_of(rebuilt).shape.m, 3U);
  EXPECT_TRUE(has_sound_graph(rebuilt));
  EXPECT_EQ(make_corpus(Vectors(2, 2, 1)).with_index(Index::kHnsw).hnsw(), Hnsw{});
}

TEST_P(GraphChanges, ABadRowThatWasAdoptedUncheckedIsNotLinked) {
  Vectors rows = random().vectors(20, 4);
  rows[13][2] = NAN;
  const std::array arrays{upload(device(), rows)};
  EXPECT_ERROR(Corpus::adopt(arrays, {.validate = false}).with_index(Index::kHnsw),
               .says = {"row 13", "NaN"}, .row = 13);
}

TEST_P(GraphChanges, AGraphMovesBetweenDevicesUnchanged) {
  const Vectors rows = random().vectors(sized(2'000, 100), dim());
  const Vectors queries = some_queries();
  const Corpus corpus = make_graph(rows).appended(queries.view().slice(0, 3));
  const Corpus on_cpu = corpus.to("cpu");
  const Corpus back = on_cpu.to(device().id());
  EXPECT_EQ(back.hnsw(), settings());
  EXPECT_EQ(graph_words(on_cpu), graph_words(corpus));
  EXPECT_EQ(graph_words(back), graph_words(corpus));
  EXPECT_TRUE(
      is_part_of(walk(back, queries, 10, {.ef = 10}), walk(corpus, queries, 10, {.ef = 10})));
  EXPECT_NEAR(recall(on_cpu, queries), recall(back, queries), leeway());
  EXPECT_TRUE(has_sound_graph(back.appended(queries.view())));
}

TEST_P(GraphChanges, LinkingReportsItsProgressAndCanBeStopped) {
  const Vectors rows = random().vectors(sized(2'000, 40), dim());
  const Corpus flat = make_corpus(rows);
  std::vector<std::uint64_t> done;
  const Progress record = [&](std::string_view stage, std::uint64_t now, std::uint64_t total) {
    EXPECT_EQ(stage, "link");
    EXPECT_EQ(total, rows.rows());
    done.push_back(now);
  };
  const Corpus corpus = flat.with_index(settings(), {.progress = record});
  ASSERT_GT(done.size(), 3U);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.back(), rows.rows());

  const std::vector<std::uint32_t> words = graph_words(corpus);
  const Progress stop = [](std::string_view stage, std::uint64_t now, std::uint64_t /*total*/) {
    if (stage == "link" && now > 10) {
      throw std::domain_error("stopped");
    }
  };
  EXPECT_THROW(std::ignore = corpus.appended(rows.view(), {.progress = stop}), std::domain_error);
  EXPECT_ERROR(flat.with_index(settings(), {.timeout = Timeout(0)}), .code = ErrorCode::kTimeout);
  EXPECT_EQ(graph_words(corpus), words);
  EXPECT_TRUE(has_sound_graph(corpus.appended(rows.view())));
}

}  // namespace
}  // namespace nearfield::test
