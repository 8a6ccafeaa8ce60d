// Collections on each device. The Python tests have the filters' semantics.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/graph_test.h"
#include "support/held_threads.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(Collections);

Strings ids_of(const Hits& hits) {
  Strings ids;
  for (const Hit& hit : hits) {
    ids.push_back(hit.id);
  }
  return ids;
}

TEST_P(Collections, RandomWritesAgreeWithAPlainMap) {
  for (const Storage storage : kStorages) {
    const TemporaryFile file;
    const CollectionOptions writing{.device = device().id()};
    const CollectionOptions reading{.device = device().id(), .read_only = true};
    CollectionOptions first = writing;
    first.metric = Metric::kEuclidean;
    first.storage = storage;
    first.index =
        storage == Storage::kF16 ? IndexChoice(Index::kFlat) : Hnsw{.m = 3, .ef_construction = 6};
    Collection in_memory(first);
    Collection on_file(file.path(), first);
    Collection reader(file.path(), reading);
    Model model;
    for (std::size_t turn = 0; turn < sized(150, 10); ++turn) {
      SCOPED_TRACE(turn);
      const Step step = random_step(model, sized(400, 30), sized(80, 12), random());
      step.write(in_memory);
      step.write(on_file);
      ASSERT_TRUE(model.matches(reader));
      model = step.after;
      if (turn % 7 == 6) {
        on_file.close();
        on_file = Collection(file.path(), writing);
      }
      ASSERT_TRUE(model.matches(on_file));
      on_file.settle();
      reader.refresh();
      ASSERT_FALSE(reader.refresh());
      ASSERT_TRUE(model.matches(in_memory));
      ASSERT_TRUE(model.matches(on_file));
    }
    on_file.close();
    EXPECT_TRUE(file.is_alone());
  }
}

/// Writes of a few records, which leave all linking and compaction to the background.
Step small_step(const Model& before, std::size_t ids, Random& random) {
  constexpr std::array kKinds{Write::kAdd, Write::kUpsert, Write::kUpsert, Write::kUpdate};
  return step_of(kKinds[random.below(kKinds.size())], before, random_ids(12, ids, random), random);
}

TEST_P(Collections, SmallWritesAreLinkedAndCompactedAndAFollowerKeepsUp) {
  const HeldThreads held;
  for (const bool maps : {false, true}) {
    const TemporaryFile file;
    Collection writer(file.path(), {.metric = Metric::kEuclidean,
                                    .index = Hnsw{.m = 3, .ef_construction = 6},
                                    .device = device().id(),
                                    .mmap = maps});
    const Collection follower(file.path(), following(device().id()));
    const std::size_t ids = sized(300, 110);
    Step step = step_of(Write::kAdd, {}, numbered(ids), random());
    step.write(writer);
    std::size_t links = 0;
    std::size_t compactions = 0;
    for (std::size_t turn = 0; compactions < sized(3, 1); ++turn) {
      ASSERT_LT(turn, 200U);
      for (std::size_t write = 0; write < 3; ++write) {
        step = small_step(step.after, ids, random());
        step.write(writer);
      }
      ASSERT_TRUE(step.after.matches(follower)) << turn;
      const CollectionInfo before = writer.info();
      writer.settle();
      const CollectionInfo after = writer.info();
      links += after.unlinked < before.unlinked ? 1 : 0;
      compactions += after.deleted < before.deleted ? 1 : 0;
      EXPECT_LE(after.unlinked * after.unlinked, after.records + after.deleted);
      EXPECT_LE(after.deleted, 100U);
      EXPECT_EQ(follower.info().unlinked, after.unlinked);
      ASSERT_TRUE(step.after.matches(writer)) << turn;
      ASSERT_TRUE(step.after.matches(follower)) << turn;
    }
    EXPECT_GT(links, compactions);
    EXPECT_EQ(Collection::check(file.path()), step.after.records.size());
  }
}

TEST_P(Collections, ACompactionKeepsTheWritesThatAreMadeWhileItRuns) {
  const HeldThreads held;
  for (const bool maps : {false, true}) {
    const TemporaryFile file;
    const CollectionOptions options{.metric = Metric::kEuclidean,
                                    .index = Hnsw{.m = 3, .ef_construction = 6},
                                    .device = device().id(),
                                    .mmap = maps};
    std::array writers{Collection(file.path(), options), Collection(file.path(), options)};
    const std::size_t ids = sized(400, 40);
    Step step = step_of(Write::kAdd, {}, numbered(ids), random());
    step.write(writers[0]);
    // Few writes are replayed in the last turn alone, and many in rounds before it.
    for (const std::size_t count : {2, 8}) {
      step = step_of(Write::kUpsert, step.after, numbered(10), random());
      step.write(writers[0]);
      std::size_t written = 0;
      const Progress write = [&](auto... /*report*/) {
        for (; written < count; ++written) {
          step = small_step(step.after, ids + 20, random());
          step.write(writers[written % 2]);
        }
      };
      writers[0].compact({.progress = write});
      EXPECT_EQ(written, count);
      EXPECT_TRUE(step.after.matches(writers[0]));
      EXPECT_TRUE(step.after.matches(writers[1]));
      EXPECT_EQ(Collection::check(file.path()), step.after.records.size());
    }
  }
}

TEST_P(Collections, AFewLargeDeletedRecordsAreCompactedAwayOnceAndForAll) {
  const HeldThreads held;
  const TemporaryFile file;
  Collection collection(file.path(), {.device = device().id()});
  const std::string large = R"({"text":")" + std::string(100'000, 'x') + R"("})";
  for (std::size_t turn = 0; turn < 15; ++turn) {
    collection.upsert({"a"}, Vectors(1, 2, 1).view(), {large});
  }
  collection.settle({.timeout = Timeout(20)});
  EXPECT_LT(collection.info().file_bytes, 2 * large.size());
}

TEST_P(Collections, ABadRowAnywhereChangesNothing) {
  const TemporaryFile file;
  Collection collection(file.path(), {.device = device().id()});
  Vectors vectors = random().vectors(9, 4);
  vectors[7][1] = NAN;
  EXPECT_ERROR(collection.add(numbered(9), vectors.view()), .says = {"row 7", "NaN"}, .row = 7);
  EXPECT_EQ(collection.dim(), std::nullopt);

  const Vectors two = random().vectors(2, 3);
  collection.add({"a", "b"}, two.view());
  const auto adding = [&](const Strings& ids, const std::string& second) {
    collection.add(ids, two.view(), {"{}", second});
  };
  const auto nested = [](std::size_t depth) {
    return R"({"k":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  EXPECT_ERROR(adding({"c", "a"}, "{}"), .says = {"\"a\"", "upsert"}, .row = 1);
  EXPECT_ERROR(adding({"c", "c"}, "{}"), .says = {"earlier row"}, .row = 1);
  EXPECT_ERROR(adding({"c", ""}, "{}"), .says = {"0 bytes"}, .row = 1);
  EXPECT_ERROR(adding({"c", std::string(1'025, 'x')}, "{}"), .says = {"1024"}, .row = 1);
  EXPECT_ERROR(adding({"c", "\xFF"}, "{}"), .says = {"UTF-8"}, .row = 1);
  EXPECT_ERROR(adding({"c", "d"}, "[1]"), .says = {"not a JSON object"}, .row = 1);
  EXPECT_ERROR(adding({"c", "d"}, R"({"k":})"), .says = {"not valid JSON"}, .row = 1);
  EXPECT_ERROR(adding({"c", "d"}, ""), .says = {"not valid JSON"}, .row = 1);
  EXPECT_ERROR(adding({"c", "d"}, nested(33)), .says = {"32"}, .row = 1);
  EXPECT_ERROR(adding({"c", "d"}, nested(5'000)), .says = {"32"}, .row = 1);
  EXPECT_ERROR(adding({"c", "d"}, "{}" + std::string(1U << 20, ' ')), .says = {"limit"}, .row = 1);
  EXPECT_ERROR(adding({"c"}, "{}"), .says = {"1 ids", "2 vectors"});
  EXPECT_ERROR(collection.upsert({"a"}, vectors.view().slice(0, 1)), .says = {"4", "3"}, .row = 0);
  EXPECT_ERROR(collection.update({"a", "z"}, {R"({"k":1})", "{}"}), .says = {"\"z\""}, .row = 1);
  EXPECT_ERROR(collection.remove({}), .says = {"clear"});
  EXPECT_ERROR(collection.remove({.where = " { } "}), .says = {"clear"});
  EXPECT_EQ(collection.count(R"({"k":{"$exists":false}})"), 2U);
  EXPECT_EQ(Collection(file.path(), {.device = "cpu", .read_only = true}).size(), 2U);
  adding({std::string(1'024, 'x'), "d"}, nested(32));
  EXPECT_EQ(collection.size(), 4U);
}

TEST_P(Collections, AStoppedWriteChangesNothingAndWastesNoRoom) {
  Collection collection({.device = device().id()});
  const Vectors vectors = random().vectors(200, 4);
  collection.add(numbered(200), vectors.view());
  collection.add({"a"}, vectors.view().slice(0, 1));
  const CollectionInfo before = collection.info();
  // That is when the write has stored its own rows, and compacts.
  const Progress stop = [](std::string_view /*stage*/, std::uint64_t /*done*/,
                           std::uint64_t total) {
    if (total == 201) {
      throw std::domain_error("stopped");
    }
  };
  EXPECT_THROW(collection.upsert(numbered(150), vectors.view().slice(50, 150), {},
                                 {.call = {.progress = stop}}),
               std::domain_error);
  EXPECT_EQ(collection.info().deleted, 0U);
  EXPECT_EQ(ids_of(collection.search(vectors.view().slice(60, 1), 1).front()), Strings{"60"});
  collection.add({"b"}, vectors.view().slice(0, 1));
  EXPECT_LT(collection.info().device_bytes + collection.info().host_bytes,
            before.device_bytes + before.host_bytes + 1'000);
}

TEST_P(Collections, ASnapshotAndACursorKeepTheirMoment) {
  Collection collection({.metric = Metric::kEuclidean, .device = device().id()});
  const Vectors vectors{{0}, {1}, {2}, {3}};
  collection.add({"a", "b", "c", "d"}, vectors.view(), {"{}", R"({"k":1})", R"({"k":1})", "{}"});
  collection.remove({.ids = Strings{"b"}});
  const Snapshot snapshot = collection.snapshot();
  RecordCursor cursor = collection.records({.where = R"({"k":1})"});
  collection.upsert({"a", "c", "b"}, vectors.scaled(9).view().slice(1, 3));
  EXPECT_EQ(collection.count(R"({"k":1})"), 0U);
  collection.compact();
  collection.close();

  using Ids = std::vector<std::optional<std::string>>;
  const MatrixView query = on_device(vectors.view().slice(0, 1));
  const Neighbors found = snapshot.search(query, 4, {.exclude = {{"a", "unknown"}}});
  EXPECT_EQ(found.rows.location(), query.location);
  EXPECT_EQ(snapshot.ids(found.rows.view()), (Ids{"c", "d", std::nullopt, std::nullopt}));
  EXPECT_EQ(to_vector(snapshot.search(query, 2, {.where = {R"({"k":1})"}}).rows),
            (RowNumbers{2, -1}));
  EXPECT_EQ(snapshot.size(), 3U);
  EXPECT_EQ(cursor.next().value_or(Record{}).vector, std::vector{2.0F});
  EXPECT_FALSE(cursor.next());
  EXPECT_ERROR(collection.size(), .says = {"closed"});
}

TEST_P(Collections, AnUpdateLeavesNoTombstoneAndKeepsItsPlace) {
  const TemporaryFile file;
  Collection writer(file.path(), {.metric = Metric::kEuclidean, .device = device().id()});
  const Vectors same(4, 2, 1);
  writer.add(numbered(4), same.view(), {R"({"n":0})", R"({"n":1})", R"({"n":2})", R"({"n":3})"});
  const Snapshot before = writer.snapshot();
  const std::string seen = R"({"seen":true})";
  EXPECT_EQ(writer.count(seen), 0U);
  EXPECT_EQ(writer.update({"0"}, {seen}), 1U);
  EXPECT_EQ(writer.update({"1", "2"}, {seen, seen}, {.where = R"({"n":{"$gte":2}})"}), 1U);
  EXPECT_EQ(writer.update_where(seen, R"({"m":1})", {.remove_keys = {"n"}}), 2U);
  EXPECT_EQ(writer.update_where(R"({"n":9})", seen), 0U);

  const MatrixView query = same.view().slice(0, 1);
  Collection reader(file.path(), {.device = device().id(), .read_only = true});
  for (const Collection* collection : {&writer, &reader}) {
    EXPECT_EQ(collection->info().deleted, 0U);
    EXPECT_EQ(collection->records().next().value_or(Record{}).id, "0");
    EXPECT_EQ(ids_of(collection->search(query, 4).front()), numbered(4));
    EXPECT_EQ(ids_of(collection->search(query, 4, {.where = {seen}}).front()), (Strings{"0", "2"}));
    EXPECT_EQ(collection->count(R"({"m":1,"n":{"$exists":false}})"), 2U);
  }
  EXPECT_EQ(to_vector(before.search(query, 1, {.where = {seen}}).rows), RowNumbers{-1});
}

TEST_P(Collections, EachQueryMayHaveItsOwnFilterAndExclusions) {
  Collection collection({.metric = Metric::kEuclidean, .device = device().id()});
  const Vectors vectors{{0}, {1}, {2}, {3}};
  const std::string odd = R"({"odd":true})";
  collection.add(numbered(4), on_device(vectors.view()), {"{}", odd, "{}", odd});
  const auto firsts = [&](const QueryOptions& options) {
    Strings ids;
    for (const Hits& hits : collection.search(vectors.view(), 1, options)) {
      ids.push_back(hits.empty() ? "none" : hits.front().id);
    }
    return ids;
  };
  EXPECT_EQ(firsts({.where = {odd, odd, "{}", R"({"odd":1})"}}), (Strings{"1", "1", "2", "none"}));
  EXPECT_EQ(firsts({.where = {odd}, .exclude = {{"1"}}}), Strings(4, "3"));
  EXPECT_EQ(firsts({.where = {odd, odd, "{}", "{}"}, .exclude = {{"1"}, {}, {"2"}, {"3", "2"}}}),
            (Strings{"3", "1", "1", "1"}));
  EXPECT_EQ(firsts({.where = {odd}}), (Strings{"1", "1", "1", "3"}));
  EXPECT_ERROR(firsts({.where = {odd, odd}}), .says = {"2 entries", "4 queries"});
  const Vectors bad{{0}, {NAN}};
  EXPECT_ERROR(collection.search(bad.view(), 1, {.where = {odd, "{}"}}), .says = {"NaN"}, .row = 1);
}

TEST_P(Collections, DeletedRowsNeverCrowdOutLiveOnes) {
  const HeldThreads held;  // The tombstones are to stay.
  const Vectors vectors = random().vectors(sized(6'000, 150), dim());
  const Vectors query = random().vectors(1, dim());
  Collection collection(
      {.metric = Metric::kEuclidean, .index = settings(), .device = device().id()});
  collection.add(numbered(vectors.rows()), vectors.view());
  const Strings nearest =
      ids_of(collection.search(query.view(), sized(1'000, 90) + 10, {.exact = true}).front());
  collection.remove({.ids = Strings(nearest.begin(), nearest.end() - 10)});
  EXPECT_GT(collection.info().deleted, 0U);
  const Strings found =
      ids_of(collection.search(query.view(), 10, {.method = Method::kWalk}).front());
  EXPECT_EQ(found.size(), 10U);
  EXPECT_GE(std::count_if(nearest.end() - 10, nearest.end(),
                          [&](const std::string& id) { return std::ranges::count(found, id) > 0; }),
            9);
}

TEST_P(Collections, ChurnKeepsMemoryAndTheFileBounded) {
  const TemporaryFile file;
  Collection collection(file.path(), {.device = device().id()});
  const auto bytes = [&] { return collection.info().device_bytes + collection.info().host_bytes; };
  const Vectors vectors = random().vectors(sized(15'000, 500), 16);
  const Strings few = numbered(500);
  const std::size_t empty = bytes();
  for (std::size_t turn = 0; turn < sized(200, 2); ++turn) {
    collection.add(few, vectors.view().slice(0, 500));
    EXPECT_EQ(ids_of(collection.search(vectors.view().slice(3, 1), 1).front()), Strings{"3"});
    EXPECT_EQ(collection.remove({.ids = few}), 500U);
  }
  EXPECT_EQ(bytes(), empty);
  EXPECT_LT(collection.info().file_bytes, 200'000U);

  const Strings all = numbered(vectors.rows());
  collection.add(all, vectors.view());
  collection.compact();
  const std::size_t fresh = bytes();
  const std::uint64_t fresh_file = collection.info().file_bytes;
  for (std::size_t turn = 0; turn < sized(20, 2); ++turn) {
    collection.upsert(all, vectors.view());
    EXPECT_LE(bytes(), fresh + fresh / 2);
    EXPECT_LE(collection.info().file_bytes, fresh_file + fresh_file / 2);
  }
}

TEST_P(Collections, StoredBitsSurviveUpdatesCompactionAndTheFile) {
  const TemporaryFile file;
  const Vectors vectors = random().vectors(40, 7);
  const Format format{Metric::kCosine, Storage::kF16};
  Collection collection({.storage = format.storage, .device = device().id()});
  collection.add(numbered(40), vectors.view());
  collection.update(numbered(40), Strings(40, R"({"k":1})"));
  collection.backup(file.path());
  const Vectors stored(gather_all(make_corpus(vectors, format)));
  EXPECT_TRUE(has_bits(gather_all(Corpus::load(file.path(), {.device = device().id()})), stored));
  collection.compact();
  collection.backup(file.path());
  EXPECT_TRUE(has_bits(gather_all(Corpus::load(file.path(), {.device = "cpu"})), stored));
}

TEST_P(Collections, ASavedCorpusLoadsOnAnyDeviceWithoutARebuild) {
  const TemporaryFile file;
  const Vectors queries = random().vectors(3, dim());
  const Corpus saved =
      make_graph(random().vectors(sized(9'000, 80), dim())).appended(queries.view().slice(0, 1));
  saved.save(file.path());
  EXPECT_TRUE(file.is_alone());
  const Progress only_storing = [](std::string_view stage, auto... /*counts*/) {
    EXPECT_EQ(stage, "store");
  };
  for (const std::string& place : {std::string("cpu"), device().id()}) {
    const Corpus loaded = Corpus::load(file.path(), {.device = place, .progress = only_storing});
    EXPECT_EQ(loaded.hnsw(), settings());
    EXPECT_EQ(graph_words(loaded), graph_words(saved));
    EXPECT_TRUE(has_bits(gather_all(loaded), Vectors(gather_all(saved))));
    EXPECT_EQ(to_vector(walk(loaded, queries).rows), to_vector(walk(saved, queries).rows));
  }
  const Collection collection(file.path(), {.device = device().id(), .progress = only_storing});
  EXPECT_EQ(collection.search(queries.view(), 1).front().front().id,
            std::to_string(saved.size() - 1));
  EXPECT_ERROR(saved.save(file.path()), .code = ErrorCode::kBusy, .says = {"writer"});
}

TEST_P(Collections, OptionsThatOnlyCppCanGiveAreRefused) {
  const Vectors rows(2, 3, 1);
  Collection collection({.device = device().id()});
  EXPECT_ERROR(collection.add(numbered(2), rows.view(), {"{}"}), .says = {"2 ids", "for 1"});
  collection.add(numbered(2), rows.view());
  EXPECT_ERROR(collection.search(rows.view(), 1, {.output = Output::kDevice}),
               .says = {"search a snapshot"});
  EXPECT_ERROR(collection.snapshot().search(rows.view(), 1, {.where = {"{}", "{}"}}),
               .says = {"one filter"});
  EXPECT_ERROR(collection.snapshot().search(rows.view(), 1, {.with_vectors = true}),
               .says = {"no vectors"});
}

TEST_P(Collections, OnlyAReaderOfAFileHasNewsToCatchUpWith) {
  EXPECT_ERROR(Collection({.read_only = true}), .says = {"read_only needs a path"});
  Collection collection({.device = device().id()});
  collection.add({"a"}, Vectors(1, 3, 1).view());
  EXPECT_FALSE(collection.refresh());
  collection.close();
  EXPECT_ERROR(collection.refresh(), .says = {"closed"});
}

TEST_P(Collections, QueriesOnTheDeviceMayEachHaveAFilter) {
  const Vectors rows{{1, 0}, {0, 1}};
  Collection collection({.device = device().id()});
  collection.add({"a", "b"}, rows.view(), {R"({"n":0})", R"({"n":1})"});
  const std::vector<Hits> hits =
      collection.search(on_device(rows.view()), 2, {.where = {R"({"n":1})", R"({"n":0})"}});
  EXPECT_EQ(ids_of(hits.at(0)), Strings{"b"});
  EXPECT_EQ(ids_of(hits.at(1)), Strings{"a"});
}

TEST_P(Collections, ATableHasTheHitsAsColumns) {
  const Vectors rows{{1, 0}, {0, 1}, {-1, 0}};
  Collection collection({.device = device().id()});
  collection.add({"a", "b", "c"}, rows.view(),
                 {R"( {"n": 0, "n": 7, "tag": "x"} )", R"({"n":1,"tag":2})", "{}"});
  const QueryOptions options{.where = {R"({"n":1})", R"({"n":2})", "{}"},
                             .keys = Strings{"n", "tag"}};
  const HitTable table = collection.snapshot().search_table(rows.view(), 3, options);
  const auto all = [](auto values) { return std::vector(values.begin(), values.end()); };
  using Numbers = std::vector<std::int64_t>;
  EXPECT_EQ(all(table.offsets.span()), (Numbers{0, 1, 1, 4}));
  EXPECT_EQ(all(table.queries.span()), (Numbers{0, 2, 2, 2}));
  EXPECT_EQ(all(table.ranks.span()), (Numbers{0, 0, 1, 2}));
  EXPECT_EQ(all(table.scores.span()), (std::vector<float>{0, 1, 0, -1}));
  EXPECT_EQ(table.ids.text(1), "c");
  ASSERT_EQ(table.keys.at(0).type, Column::Type::kInt64);
  EXPECT_EQ(all(table.keys[0].values<std::int64_t>()), (Numbers{1, 0, 1, 7}));
  EXPECT_TRUE(table.keys[0].is_null(1));
  ASSERT_EQ(table.keys.at(1).type, Column::Type::kJson);
  EXPECT_EQ(table.keys[1].text(3), R"("x")");
  EXPECT_EQ(collection.search(rows.view(), 3, options).at(2).at(2).metadata,
            R"({"n":7,"tag":"x"})");
  EXPECT_ERROR(collection.search_table(rows.view(), 1, {.keys = Strings{"rank"}}),
               .says = {"a column of that name"});
}

TEST_P(Collections, QueriesThatShareAListOfRowsFindWhatEachWouldAlone) {
  const Vectors rows = random().vectors(300, 8);
  const Vectors queries = random().vectors(12, 8);
  Strings metadata;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    metadata.push_back(R"({"n":)" + std::to_string(row * row % 7) + "}");
  }
  Collection collection({.device = device().id()});
  collection.add(numbered(rows.rows()), rows.view(), metadata);
  const Strings where(metadata.begin(), metadata.begin() + 12);
  const std::vector<Hits> batch = collection.search(queries.view(), 50, {.where = where});
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    const Hits alone =
        collection.search(queries.view().slice(query, 1), 50, {.where = {where[query]}}).front();
    EXPECT_EQ(ids_of(batch.at(query)), ids_of(alone));
  }
}

}  // namespace
}  // namespace nearfield::test
