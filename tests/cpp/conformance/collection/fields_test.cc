// Several fields on each device. The Python tests have the model of their writes.
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/faulty_disk.h"
#include "support/graph_test.h"
#include "support/held_threads.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(SeveralFields);

TEST_P(SeveralFields, ASnapshotNumbersItsResultsByRecordWhereTheQueriesAre) {
  Collection collection({.metric = Metric::kEuclidean, .device = device().id()});
  const Vectors vectors{{0}, {1}, {2}, {3}};
  const std::array<std::size_t, 4> records{1, 3, 4, 5};
  collection.add(numbered(6), nearfield::Vectors{{"", {vectors.view(), records}}});
  collection.remove({.ids = Strings{"3"}});

  const MatrixView query = on_device(vectors.view().slice(3, 1));
  const Neighbors found = collection.snapshot().search(query, 3, {.exclude = {{"0", "4"}}});
  EXPECT_EQ(found.rows.location(), query.location);
  EXPECT_EQ(to_vector(found.rows), (RowNumbers{5, 1, -1}));
}

TEST_P(SeveralFields, ValuesThatDoNotFitTheirWriteAreRefused) {
  Collection collection({.device = device().id(), .fields = {{"s", Sparse{}}, {"m", Multi{}}}});
  const Vectors vectors{{1}, {2}};
  using Offsets = std::vector<std::int64_t>;
  using Places = std::vector<std::size_t>;
  const auto add = [&](const char* field, const FieldValues& values) {
    collection.add(numbered(2), nearfield::Vectors{{field, values}});
  };
  for (const Offsets& offsets : {Offsets{0, 2, 1}, Offsets{-1, 0, 1}, Offsets{0, 1, 3}}) {
    EXPECT_ERROR(add("m", {MultiView{offsets, vectors.view()}}), .says = {"offsets", "\"m\""});
    EXPECT_ERROR(add("s", {SparseView{offsets}}), .says = {"offsets"});
  }
  for (const Places& places : {Places{1, 0}, Places{1, 1}, Places{0, 2}}) {
    EXPECT_ERROR(add("", {vectors.view(), places}), .says = {"records must ascend"});
  }
  EXPECT_ERROR(add("s", {vectors.view()}), .says = {"takes sparse vectors"});
  EXPECT_EQ(collection.size(), 0U);
}

TEST_P(SeveralFields, NoUpdateLeavesAModelsVectorWithAnotherText) {
  Collection collection({.device = device().id(), .text = "t"});
  const Vectors vectors{{1, 2}};
  const std::array<std::size_t, 1> first{0};
  const nearfield::Vectors made{{"", {.values = vectors.view(), .embedded = first}}};
  collection.add({"a"}, made, {R"({"t":"old"})"});
  EXPECT_ERROR(collection.update({"a"}, {R"({"t":"new"})"}), .says = {"set or remove the vector"});
  EXPECT_ERROR(collection.update_where("{}", R"({"t":"new"})"), .says = {"a model made"});
  EXPECT_EQ(collection.update_where("{}", R"({"t":"old","n":1})"), 1U);
  EXPECT_EQ(collection.update({"a"}, {R"({"t":"new"})"}, {.vectors = made}), 1U);
}

TEST_P(SeveralFields, AWriteThatTheDiskFailsLeavesEveryFieldAsItWas) {
  const HeldThreads held;
  const TemporaryFile file;
  Collection collection(file.path(), {.device = device().id(),
                                      .fields = {{"d", Dense{}}, {"m", Multi{}}, {"s", Sparse{}}},
                                      .text = "t"});
  const std::array<std::int64_t, 2> offsets{0, 2};
  const auto write = [&](const std::string& id, float value) {
    const Vectors rows{{value}, {value}};
    const std::array<std::uint32_t, 2> indices{0, static_cast<std::uint32_t>(value)};
    const std::array weights{value, value};
    collection.upsert({id},
                      {{"d", {rows.view().slice(0, 1)}},
                       {"m", {MultiView{offsets, rows.view()}}},
                       {"s", {SparseView{offsets, indices, weights}}}},
                      {R"({"t":"word)" + id + "\"}"});
  };
  write("a", 1);
  for (const auto kind : {platform::FileChange::Kind::kWrite, platform::FileChange::Kind::kSync}) {
    FaultyDisk disk(file.path().parent_path());
    bool has_failed = false;
    disk.before_change = [&](const platform::FileChange& change) {
      return change.kind == kind && !std::exchange(has_failed, true)
                 ? FaultyDisk::Outcome::kFails
                 : FaultyDisk::Outcome::kSucceeds;
    };
    EXPECT_ERROR(write("lost", 2), .code = ErrorCode::kStorageError);
  }
  write("b", 3);

  const Collection reader(file.path(), {.device = "cpu", .read_only = true});
  for (const Collection* each : {static_cast<const Collection*>(&collection), &reader}) {
    const auto vectors = each->get({"b"}).front().value().vectors;
    EXPECT_EQ(std::get<std::vector<float>>(vectors.at("d")), std::vector{3.0F});
    EXPECT_EQ(std::get<MultiVector>(vectors.at("m")).values, (std::vector{3.0F, 3.0F}));
    EXPECT_EQ(std::get<SparseVector>(vectors.at("s")).indices, (std::vector{0U, 3U}));
    const Hits hits = each->search(Query{.target = Strings{"wordb wordlost"}}).front();
    ASSERT_EQ(hits.size(), 1U);
    EXPECT_EQ(hits.front().id, "b");
  }
}

}  // namespace
}  // namespace nearfield::test
