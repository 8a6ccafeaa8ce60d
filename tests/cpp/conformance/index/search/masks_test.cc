// How a device deals with a sparse or opposed mask, which the host may not have counted.
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "index/arrays/access.h"
#include "index/arrays/results.h"
#include "index/placement/corpus_impl.h"
#include "index/search/segment_search.h"
#include "support/graph_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(Masks);

using PassingFlags = std::vector<std::uint8_t>;

/// Passes every so many of the rows from `first` on. A step of 0 passes none.
PassingFlags every_nth(std::size_t rows, std::size_t step, std::size_t first = 0) {
  PassingFlags flags(rows);
  for (std::size_t row = first; step > 0 && row < rows; row += step) {
    flags[row] = 1;
  }
  return flags;
}

Request request_for(const PassingFlags& flags) {
  return {.is_eligible = [&](std::size_t /*query*/, std::size_t row) { return flags[row] != 0; }};
}

/// Whether the device counts masks and heeds a walk's limits, as CUDA and HIP do.
bool chooses_on_device(const compute::Device& device) { return device.speeds().gathered_bytes > 0; }

/// Walks within these limits, and returns the results and how many queries gave up at the last.
std::pair<Neighbors, std::uint32_t> walk_within(const Corpus& corpus, const Vectors& queries,
                                                const RowFilter& mask, compute::WalkArgs walk) {
  const MatrixView input = queries.view();
  const SearchOptions options{.allow = mask, .method = Method::kWalk};
  const index::Query query{.options = options, .input = &input};
  const auto rows = detail::Access::impl(corpus).placement.version();
  Cancellation never;
  index::SegmentSearch search(rows->shards.front(), query, 10, never);
  runtime::Call& call = search.call();
  index::NeighborsOutput output(call, Location{}, input.rows, 10, nullptr);
  walk.scan = search.prepare(call, 0, input.rows);
  walk.scan.results = output.part(0, input.rows);
  walk.graph = &rows->shards.front().segment->graph;
  walk.budget = walk.graph->shape.rows;
  walk.given_up = call.scratch<std::uint32_t>(1);
  call.queue().fill(walk.given_up, 0);
  call.queue().walk(walk, call.context());
  const std::uint32_t given_up = call.read_back<std::uint32_t>(walk.given_up).front();
  return {output.close({}), given_up};
}

TEST_P(Masks, ABatchGetsTheBitsOfALoneQueryWhateverShareOfTheRowsPasses) {
  // Two blocks, whose rows end within a word of the mask. Few enough rows pass to be gathered from
  // a step of 5 on.
  const Vectors rows = random().vectors(sized(300'001, 1'301), sized(120, 5));
  const Vectors queries = random().vectors(sized(1'100, 5), rows.dim());
  const std::size_t half = rows.rows() / 2;
  for (const Storage storage : {Storage::kF16, Storage::kF32}) {
    const Corpus corpus = make_corpus(rows.slice(0, half), {.storage = storage})
                              .appended(rows.slice(half, rows.rows() - half).view());
    for (const std::size_t step : {3, 5, 400, 0}) {
      const PassingFlags flags = every_nth(rows.rows(), step);
      const Neighbors lone = corpus.search(queries.slice(4, 1).view(), 10,
                                           {.allow = RowFilter::mask(MatrixView::of(flags))});
      for (compute::Device* place : places()) {
        const RowFilter mask = RowFilter::mask(upload(*place, MatrixView::of(flags)));
        const Neighbors found = search(corpus, upload(*place, queries.view()), 10, {.allow = mask});
        EXPECT_TRUE(is_part_of(lone, found, 4)) << step;
      }
    }
  }
}

/// Rows along a line, more than any beam has room for, and queries near its start.
class LineWalks {
 public:
  static constexpr std::size_t kRows = 4'200;

  LineWalks(const std::string& device, std::size_t count)
      : rows(along(kRows)),
        queries(along(count)),
        corpus(Corpus(rows.view(), {.metric = Metric::kEuclidean,
                                    .index = Hnsw{.m = 2, .ef_construction = 4},
                                    .device = "cpu"})
                   .to(device)) {}

  Vectors rows;
  Vectors queries;
  Corpus corpus;

 private:
  static Vectors along(std::size_t count) {
    Vectors line(count, 1);
    for (std::size_t row = 0; row < count; ++row) {
      line[row][0] = static_cast<float>(row);
    }
    return line;
  }
};

TEST_P(Masks, AWalkIsAnsweredByWhicheverStageItsMaskSuits) {
  // A large batch has a walk for dense masks and another for sparse ones.
  for (const std::size_t count : {std::size_t{2}, sized(2'000, 25)}) {
    const LineWalks line(device().id(), count);
    const Oracle oracle(line.rows, kDistance);
    for (const std::size_t step : {1, 3, 50, 0}) {
      const PassingFlags flags = every_nth(LineWalks::kRows, step);
      const auto [found, given_up] =
          walk_within(line.corpus, line.queries, RowFilter::mask(on_device(MatrixView::of(flags))),
                      {.ef = 10, .least_share = 0.2, .most_retried = 0, .most_given_up = 4});
      SCOPED_TRACE(step);
      EXPECT_TRUE(is_truthful(found, oracle, line.queries, request_for(flags)));
      EXPECT_EQ(to_vector(found.counts), RowNumbers(count, step > 0 ? 10 : 0));
      if (step == 1 || step == 3) {
        EXPECT_EQ(given_up, 0U);
      } else if (chooses_on_device(device())) {
        EXPECT_EQ(given_up, count);
        EXPECT_TRUE(oracle.accepts(found, line.queries, request_for(flags)));
      }
    }
  }
}

TEST_P(Masks, WalksThatAnOpposedMaskStarvesGiveUpAndAreScanned) {
  const LineWalks line(device().id(), 6);
  const Oracle oracle(line.rows, kDistance);
  for (const std::size_t first : {500, 4'000}) {
    const PassingFlags flags = every_nth(LineWalks::kRows, 1, first);
    for (compute::Device* place : places()) {
      const RowFilter mask = RowFilter::mask(upload(*place, MatrixView::of(flags)));
      const auto [found, given_up] = walk_within(
          line.corpus, line.queries, mask,
          {.ef = 10, .patience = 100, .least_share = 0.1, .most_retried = 0, .most_given_up = 4});
      EXPECT_TRUE(oracle.accepts(found, line.queries, request_for(flags)));
      if (!is_gpu() || chooses_on_device(device())) {
        EXPECT_EQ(given_up, line.queries.rows());
      }
      const auto [diverted, unused] = walk_within(
          line.corpus, line.queries, mask, {.ef = 10, .most_retried = 1, .most_given_up = 4});
      EXPECT_TRUE(oracle.accepts(diverted, line.queries, request_for(flags)));
    }
  }
}

TEST(MaskPlans, AnUncountedMaskIsWalkedDownToTheShareAtWhichACountedOneIs) {
  const Corpus corpus(Random(1).vectors(20'000, 32).view(),
                      {.index = Hnsw{.m = 4, .ef_construction = 4}, .device = "cpu"});
  const index::Segment& segment =
      *detail::Access::impl(corpus).placement.version()->shards.front().segment;
  const auto plan = [&](const index::Demand& demand) {
    return index::plan_query(segment, {.ef = 10}, demand);
  };
  const double least = plan({.is_uncounted = true}).walk.least_share;
  EXPECT_EQ(plan({.selectivity = least}).method, Method::kWalk);
  EXPECT_EQ(plan({.selectivity = least / 2}).method, Method::kScore);
}

TEST_P(Masks, ABatchWithResultsOnTheHostIsPlannedByTheCountOfAMaskOnTheDevice) {
  const LineWalks line(device().id(), 64);
  const PassingFlags flags = every_nth(LineWalks::kRows, 1'000);
  const auto plan_with = [&](const MatrixView& mask) {
    return line.corpus.search(line.queries.view(), 10, {.allow = RowFilter::mask(mask), .ef = 10})
        .plan;
  };
  EXPECT_EQ(plan_with(on_device(MatrixView::of(flags))).reason,
            plan_with(MatrixView::of(flags)).reason);
  EXPECT_TRUE(plan_with(on_device(MatrixView::of(flags))).exact);
}

}  // namespace
}  // namespace nearfield::test
