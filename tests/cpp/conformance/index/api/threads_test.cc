// Many threads on one object, and forked children.
#include <chrono>
#include <cstddef>
#include <functional>
#include <latch>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "support/child.h"
#include "support/device_test.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Threads);
NEARFIELD_DEVICE_SUITE(Fork);

/// Starts `body(index)` on this many threads at once, and waits for them.
void together(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::latch start(static_cast<std::ptrdiff_t>(count));
  std::vector<std::jthread> threads(count);
  for (std::size_t index = 0; index < count; ++index) {
    threads[index] = std::jthread([&, index] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(body(index));
    });
  }
}

TEST_P(Threads, SixtyFourSearchBesideAWriter) {
  const Vectors rows = random().vectors(sized(3'000, 270), 16);
  const Corpus corpus =
      make_corpus(rows.slice(0, rows.rows() - 1)).appended(rows.view().slice(rows.rows() - 1, 1));
  const Oracle oracle(rows, {});
  const std::size_t readers = sized(64, 8);
  together(readers + 1, [&](std::size_t index) {
    Random own(index);
    if (index == readers) {
      Corpus grown = corpus;
      for (std::size_t round = 0; round < sized(50, 5); ++round) {
        grown = grown.appended(own.vectors(9, 16).view());
        trim();
      }
      return;
    }
    for (std::size_t round = 0; round < sized(4, 1); ++round) {
      const Vectors queries = own.vectors(both_paths()[index % 2], 16);
      const Output output = index % 4 < 2 ? Output::kHost : Output::kDevice;
      EXPECT_TRUE(oracle.accepts(corpus.search(queries.view(), 10, {.output = output}), queries));
    }
  });
}

TEST_P(Threads, RacingAppendsToOneSnapshotEachGetTheirOwnRows) {
  const Vectors rows = random().vectors(101, 6);
  const Corpus root = make_corpus(rows.slice(0, 100)).appended(rows.view().slice(100, 1));
  together(sized(16, 4), [&](std::size_t index) {
    const Vectors more = Random(index).vectors(3, 6);
    EXPECT_TRUE(has_bits(gather_all(root.appended(more.view())), rows.followed_by(more)));
  });
}

TEST_P(Threads, ARowSetLosesNoAddition) {
  const std::size_t count = sized(32, 6);
  const Vectors query(1, 2, 1);
  const Corpus corpus = make_corpus(Vectors(count, 2, 1));
  RowSet set = corpus.row_set();
  together(count, [&](std::size_t index) {
    set.add(MatrixView::of(&index, 1, 1));
    EXPECT_NE(corpus.search(query.view(), 1, {.exclude = set}).rows(0, 0), index);
  });
  EXPECT_EQ(to_vector(corpus.search(query.view(), count, {.allow = set}).rows), first_rows(count));
}

TEST_P(Threads, ManyMaySubmitToOnePreparedSearch) {
  const Vectors rows = random().vectors(sized(1'000, 40), 8);
  Prepared prepared = make_corpus(rows).prepare({.batch = 1, .k = 1});
  together(sized(32, 6), [&](std::size_t index) {
    EXPECT_EQ(prepared.submit(rows.view().slice(index, 1)).get().rows(0, 0), index);
  });
}

TEST_P(Fork, AChildUsesTheCpuAndIsRefusedAnInheritedGpu) {
  const Vectors rows = random().vectors(sized(50'000, 300), 8);
  const Vectors queries = random().vectors(batch(), 8);
  const Oracle oracle(rows, {});
  const Corpus inherited = make_corpus(rows);
  const auto is_right = [&](const Corpus& corpus) -> bool {
    return oracle.accepts(corpus.search(queries.view()), queries);
  };
  ASSERT_TRUE(is_right(inherited));

  EXPECT_TRUE(holds_in_child([&] { return is_right(Corpus(rows.view(), {.device = "cpu"})); }));
  EXPECT_TRUE(holds_in_child([&]() -> bool {
    if (is_gpu()) {
      return throws([&] { is_right(inherited); }, {ErrorCode::kDeviceError, {"fork"}});
    }
    return is_right(inherited);
  }));
  EXPECT_TRUE(is_right(inherited));
}

TEST_P(Fork, AChildMayDropWhatItInherited) {
  const Vectors rows(3, 2, 1);
  std::optional<Corpus> corpus = make_corpus(rows);
  std::optional<Searcher> searcher = corpus->searcher();
  std::optional<Prepared> prepared = corpus->prepare({.batch = 1, .workers = 1});
  std::optional<Neighbors> found = searcher->search(rows.view(), 1, {.output = Output::kDevice});
  EXPECT_TRUE(holds_in_child([&] {
    found.reset();
    prepared.reset();
    searcher.reset();
    corpus.reset();
    trim();
    return true;
  }));
  EXPECT_EQ(prepared->submit(rows.view().slice(0, 1)).get().counts(0, 0), 3);
}

TEST_P(Threads, SearchesBesideTwoWritersSeeWholeCommits) {
  const TemporaryFile file;
  Collection collection(file.path(), {.metric = Metric::kEuclidean,
                                      .index = Hnsw{.m = 3, .ef_construction = 6},
                                      .device = device().id()});
  // A write gives every record one version, in its metadata and as its distance from the origin.
  const Strings ids = numbered(sized(40, 6));
  const auto write = [&](std::size_t version) {
    collection.upsert(ids, Vectors(ids.size(), 1, static_cast<float>(version)).view(),
                      Strings(ids.size(), R"({"v":)" + std::to_string(version) + "}"));
  };
  write(0);
  const Vectors origin(1, 1);
  const auto read = [&] {
    const Hits hits =
        collection.search(origin.view(), 99, {.where = {R"({"v":{"$gte":0}})"}}).front();
    ASSERT_EQ(hits.size(), ids.size());
    const std::string version = std::to_string(static_cast<int>(hits.front().score));
    EXPECT_EQ(hits.front().score, hits.back().score);
    EXPECT_EQ(hits.back().metadata, R"({"v":)" + version + "}");
    EXPECT_TRUE(collection.get({ids.back()}).front());
  };
  together(sized(66, 4), [&](std::size_t thread) {
    for (std::size_t turn = 0; turn < sized(30, 3); ++turn) {
      thread < 2 ? write(2 * turn + thread) : read();
      std::this_thread::sleep_for(std::chrono::milliseconds(thread < 2 ? 0 : 2));
    }
  });
  read();
  const Collection reader(file.path(), {.device = "cpu", .read_only = true});
  EXPECT_EQ(reader.search(origin.view(), 1).front().front().score,
            collection.search(origin.view(), 1).front().front().score);
}

TEST(ForkedCollections, AChildIsRefusedTheFileThatItInheritedAndOpensItsOwn) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  std::optional<Collection> writer = Collection(file.path(), exclusively("cpu"));
  writer->add({"a"}, row.view());
  EXPECT_TRUE(holds_in_child([&] {
    const bool is_refused = throws([&] { writer->add({"b"}, row.view()); },
                                   {ErrorCode::kStorageError, {"before a fork"}});
    const Collection own(file.path(), {.device = "cpu", .read_only = true});
    writer.reset();
    return is_refused && own.contains("a");
  }));
  EXPECT_ERROR(Collection(file.path(), {.device = "cpu"}), .code = ErrorCode::kBusy);
  writer->add({"c"}, row.view());
  EXPECT_EQ(Collection::check(file.path()), 2U);
}

TEST(ForkedCollections, AChildReadsWhatItInheritedAndWritesThroughItsOwn) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  Collection writer(file.path(), {.device = "cpu"});
  writer.add({"a"}, row.view());
  Collection reader(file.path(), {.device = "cpu", .read_only = true});
  const Collection follower(file.path(), following("cpu"));
  EXPECT_TRUE(holds_in_child([&] {
    Collection(file.path(), {.device = "cpu"}).add({"b"}, row.view());
    return reader.search(row.view(), 2).front().size() == 1 && follower.contains("b") &&
           reader.refresh() && reader.contains("b");
  }));
  EXPECT_EQ(reader.size(), 1U);
  EXPECT_EQ(follower.size(), 2U);
  EXPECT_EQ(writer.size(), 2U);
}

TEST(ForkedCollections, AChildDoesNotWaitForAWriteThatStayedInItsParent) {
  const Vectors row(1, 2, 1);
  Collection collection({.device = "cpu"});
  std::latch is_writing(1);
  std::latch may_finish(1);
  std::once_flag first_report;
  const auto pause = [&](auto... /*report*/) {
    std::call_once(first_report, [&] { is_writing.count_down(); });
    may_finish.wait();
  };
  const std::jthread writer([&] { collection.add({"a"}, row.view(), {}, {.progress = pause}); });
  is_writing.wait();
  EXPECT_TRUE(holds_in_child([&]() -> bool {
    return throws([&] { collection.add({"b"}, row.view()); }, {ErrorCode::kBusy, {"forked"}});
  }));
  may_finish.count_down();
}

}  // namespace
}  // namespace nearfield::test
