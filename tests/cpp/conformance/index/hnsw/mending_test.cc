// Graphs that lose rows in a compaction. The CPU mends them, and other devices build them anew.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "index/api/vector_store.h"
#include "index/hnsw/validation.h"
#include "support/graph_test.h"

namespace nearfield::test {
namespace {

class Mending : public GraphTest {
 protected:
  using Keeps = std::function<bool(std::uint32_t)>;

  [[nodiscard]] index::VectorStore make_store(const Vectors& rows, const Hnsw& hnsw = settings(),
                                              Storage storage = Storage::kF32) const {
    index::VectorStore store(
        index::VectorStore::settings_for(
            {.dim = rows.dim(), .metric = Metric::kEuclidean, .storage = storage, .index = hnsw}),
        runtime::choose_devices(device().id()));
    Cancellation never;
    store.append(rows.view(), {}, never);
    return store;
  }

  /// The rows that it `keeps`. Fails the test unless their graph is sound, and the same each time.
  static index::VectorStore mended(const index::VectorStore& source, const Keeps& keeps) {
    std::vector<std::uint32_t> kept;
    for (std::uint32_t row = 0; row < source.corpus().size(); ++row) {
      if (keeps(row)) {
        kept.push_back(row);
      }
    }
    Cancellation never;
    const auto mend = [&] {
      index::VectorStore store = source.emptied();
      store.append_copies(source, kept, {}, never);
      store.link_like(source, kept, {}, never);
      return store;
    };
    index::VectorStore store = mend();
    const compute::Graph graph = graph_of(store.corpus());
    EXPECT_TRUE(has_sound_graph(store.corpus()));
    EXPECT_TRUE(index::has_sound_levels(graph) && index::can_be_walked(graph, never));
    EXPECT_EQ(graph_words(store.corpus()), graph_words(mend().corpus()));
    return store;
  }

  [[nodiscard]] Vectors some_rows() { return random().vectors(sized(1'000, 60), dim()); }
  [[nodiscard]] Keeps all_but_one_in(std::size_t count) {
    return [this, count](std::uint32_t /*row*/) { return random().below(count) > 0; };
  }
};

INSTANTIATE_TEST_SUITE_P(, Mending, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Mending, AMendedGraphHasTheRecallOfANewOne) {
  const index::VectorStore store =
      mended(make_store(random().vectors(sized(4'000, 100), dim())), all_but_one_in(4));
  const Corpus fresh = make_graph(Vectors(gather_all(store.corpus())));
  const Vectors queries = some_queries();
  EXPECT_GE(recall(store.corpus(), queries, {.ef = 20}),
            recall(fresh, queries, {.ef = 20}) - leeway());
}

TEST_P(Mending, TheRecallCurveIsKeptUntilManyRowsAreNew) {
  if (!device().is_cpu()) {
    GTEST_SKIP() << "only the CPU mends a graph";
  }
  const index::VectorStore source =
      make_store(random().vectors(3'000, dim()), {.m = 6, .ef_construction = 12});
  index::VectorStore store = mended(source, all_but_one_in(10));
  const compute::RecallCurve curve = graph_of(store.corpus()).curve;
  EXPECT_EQ(curve.misses, graph_of(source.corpus()).curve.misses);
  EXPECT_LE(curve.rows, store.corpus().size());

  Cancellation never;
  store.append(random().vectors(950, dim()).view(), {}, never);
  EXPECT_EQ(graph_of(store.corpus()).curve.rows, store.corpus().size());
}

TEST_P(Mending, EveryStorageCanBeMended) {
  for (const Storage storage :
       {Storage::kF32, Storage::kF16, Storage::kInt8, Storage::kPq, Storage::kBit}) {
    if (device().can_hold(storage)) {
      SCOPED_TRACE(static_cast<int>(storage));
      mended(make_store(some_rows(), {.m = 6, .ef_construction = 12}, storage), all_but_one_in(4));
    }
  }
}

TEST_P(Mending, DuplicatesStayReachableEvenWithTheSmallestLists) {
  for (const std::size_t m : sizes({2, 3, 8}, {2})) {
    for (const int most : {0, 1, 9}) {
      SCOPED_TRACE(::testing::Message() << "m " << m << ", values up to " << most);
      index::VectorStore store =
          make_store(random().integers(sized(800, 50), 3, 0, most), {.m = m, .ef_construction = 8});
      for (const std::size_t one_in : sizes({50, 10, 4, 3}, {10})) {
        store = mended(store, all_but_one_in(one_in));
      }
    }
  }
}

TEST_P(Mending, EntryPointsAndWholeUpperLayersMayGo) {
  const index::VectorStore store = make_store(some_rows(), {.m = 6, .ef_construction = 12});
  const compute::Graph whole = graph_of(store.corpus());
  const compute::GraphView graph = whole.view();
  mended(store, [&](std::uint32_t row) {
    return std::count(whole.entries.begin(), whole.entries.begin() + whole.layers, row) == 0;
  });
  mended(store, [&](std::uint32_t row) { return graph.level(row) == 0; });
}

TEST_P(Mending, NearlyEveryRowMayGoOrNone) {
  const index::VectorStore store = make_store(some_rows(), {.m = 6, .ef_construction = 12});
  const std::size_t rows = store.corpus().size();
  for (const std::size_t left : {std::size_t{2}, std::size_t{5}, rows * 2 / 3, rows}) {
    mended(store, [&](std::uint32_t row) { return row >= rows - left; });
  }
}

TEST_P(Mending, RowsThatWereNotYetLinkedAreLinked) {
  index::VectorStore store = make_store(some_rows(), {.m = 6, .ef_construction = 12});
  Cancellation never;
  for (std::size_t turn = 0; turn < sized(20, 4); ++turn) {
    store.append(random().vectors(4, dim()).view(), {}, never);
  }
  EXPECT_GT(store.unlinked_rows(), 0U);
  EXPECT_EQ(mended(store, all_but_one_in(8)).unlinked_rows(), 0U);
}

}  // namespace
}  // namespace nearfield::test
