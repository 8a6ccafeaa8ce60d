// Transactions, conditional writes and snapshots, which Python does not have.
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "support/faulty_disk.h"
#include "support/graph_test.h"
#include "support/held_threads.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(Transactions);

/// Each record as one line, and then what a filter and a keyword search find.
Strings listing_of(const Collection& collection) {
  Strings lines;
  for (RecordCursor cursor = collection.records(); const auto record = cursor.next();) {
    EXPECT_TRUE(collection.contains(record->id));
    lines.push_back(concat(record->id, " ", record->vector.at(0), " ", record->metadata));
  }
  for (int group = 0; group < 3; ++group) {
    lines.push_back(concat(collection.count(concat(R"({"g":)", group, "}"))));
    if (collection.last_known_fields().contains("text")) {
      const auto hits = collection.search(Query{.target = Strings{concat("w", group)}}, 1'000);
      for (const Hit& hit : hits.front()) {
        lines.back() += concat(" ", hit.id);
      }
    }
  }
  return lines;
}

/// Makes a random write to a Collection or a Transaction.
template <class Writer>
void write_at_random(Writer& writer, Random& random) {
  const Strings ids = random_ids(1 + random.below(5), 150, random);
  const std::size_t group = random.below(3);
  const std::string metadata = concat(R"({"g":)", group, R"(,"t":"w)", random.below(3), R"("})");
  const std::string where = concat(R"({"g":)", random.below(3), "}");
  const Vectors rows = random.integers(ids.size(), 2, -9, 9);
  switch (random.below(8)) {
    case 0:
      writer.remove({.ids = ids});
      break;
    case 1:
      writer.update_where(where, concat(R"({"g":)", group, "}"), {.where = R"({"t":"w1"})"});
      break;
    case 2:
      writer.modify({.ids = ids}, [&](auto /*id*/, auto /*old*/) {
        return group > 0 ? metadata : std::string("{}");
      });
      break;
    case 3:
      writer.add_field("text", Text{.key = "t"});
      if (group == 0) {
        writer.drop_field("text");
      }
      break;
    default:
      writer.upsert(ids, nearfield::Vectors{{"", {rows.view()}}}, Strings(ids.size(), metadata),
                    {.where = group == 0 ? std::optional(where) : std::nullopt});
  }
}

TEST_P(Transactions, OneHasTheEffectOfItsWritesInTurnOrNone) {
  const HeldThreads held;
  const TemporaryFile file;
  const CollectionOptions options{.dim = 2, .metric = Metric::kEuclidean, .device = device().id()};
  Collection collection(file.path(), options);
  const Collection follower(file.path(), following(device().id()));
  Collection expected(options);
  for (std::uint64_t round = 0; round < 80; ++round) {
    const auto writes = [round](auto& writer) {
      Random random(round);
      for (int i = 0; i < 8; ++i) {
        write_at_random(writer, random);
      }
    };
    if (round % 3 == 2) {
      const auto abandoned = [&](Transaction& transaction) {
        writes(transaction);
        static_cast<void>(transaction.ids(R"({"g":1})"));
        refuse("it was abandoned");
      };
      EXPECT_ERROR(collection.transact(abandoned), .says = {"abandoned"});
    } else {
      collection.transact(writes);
      writes(expected);
    }
    ASSERT_EQ(listing_of(collection), listing_of(expected)) << round;
    ASSERT_EQ(listing_of(follower), listing_of(expected)) << round;
  }
  EXPECT_EQ(Collection::check(file.path()), expected.size());
  EXPECT_EQ(listing_of(Collection(file.path(), options)), listing_of(expected));
}

TEST_P(Transactions, AFailedCallOrSyncLeavesNoTraceInIdsOrFilters) {
  const HeldThreads held;
  const TemporaryFile file;
  Collection collection(file.path(), {.device = device().id()});
  const Vectors row{{1, 2}};
  const nearfield::Vectors vectors{{"", {row.view()}}};
  const auto begin = [&](Transaction& transaction) {
    transaction.set_property("p", "1");
    transaction.add({"lost"}, vectors, {R"({"g":1})"});
    EXPECT_EQ(transaction.ids(R"({"g":1})"), Strings{"lost"});
    EXPECT_TRUE(transaction.get({"lost"}).front());
    EXPECT_FALSE(collection.contains("lost"));
  };
  const auto expect_no_trace = [&](const std::string& id) {
    collection.add({id}, vectors, {R"({"g":2})"});
    EXPECT_EQ(collection.count(R"({"g":1})"), 0U);
    EXPECT_FALSE(collection.contains("lost"));
    EXPECT_TRUE(collection.properties().empty());
  };
  const auto hides_its_error = [&](Transaction& transaction) {
    begin(transaction);
    EXPECT_ERROR(transaction.add({"lost"}, vectors), .says = {"exists"}, .row = 0);
  };
  EXPECT_ERROR(collection.transact(hides_its_error), .says = {"exists"}, .row = 0);
  expect_no_trace("a");

  FaultyDisk disk(file.folder());
  disk.before_change = [syncs = 0](const platform::FileChange& change) mutable {
    const bool fails = change.kind == platform::FileChange::Kind::kSync && ++syncs == 1;
    return fails ? FaultyDisk::Outcome::kFails : FaultyDisk::Outcome::kSucceeds;
  };
  EXPECT_ERROR(collection.transact(begin), .code = ErrorCode::kStorageError);
  expect_no_trace("b");
}

TEST_P(Transactions, ANewGraphIsLeftToTheBackground) {
  const HeldThreads held;
  const Vectors rows = random().vectors(600, 8);
  for (const Storage storage : {Storage::kF32, Storage::kInt8}) {
    const TemporaryFile file;
    Collection collection(file.path(), {.storage = storage, .device = device().id()});
    const Collection follower(file.path(), following(device().id()));
    collection.add(numbered(600), rows.view());
    collection.transact([](Transaction& writes) { writes.set_index("", Index::kHnsw); });
    for (const std::size_t unlinked : {600, 0}) {
      for (const Collection* one : {&std::as_const(collection), &follower}) {
        EXPECT_EQ(one->info().index, Index::kHnsw);
        EXPECT_EQ(one->info().unlinked, unlinked);
        EXPECT_EQ(one->search(rows.view().slice(7, 1), 1).front().at(0).id, "7");
      }
      EXPECT_EQ(Collection::check(file.path()), 600U);
      collection.settle();
    }
  }
}

TEST_P(Transactions, AnUpsertSkipsWhatItsConditionsSay) {
  const Vectors old{{1}, {2}};
  const Vectors given{{11}, {12}, {13}, {14}};
  const auto after = [&](const UpsertOptions& options) {
    Collection collection({.metric = Metric::kEuclidean, .device = device().id()});
    collection.add({"a", "b"}, old.view(), {R"({"g":0})", R"({"g":1})"});
    std::string result = concat(collection.upsert({"b", "c", "a", "c"}, given.view(), {}, options));
    for (RecordCursor cursor = collection.records(); const auto record = cursor.next();) {
      result += concat(" ", record->id, record->vector.at(0));
    }
    return result;
  };
  EXPECT_EQ(after({}), "4 b11 a13 c14");
  EXPECT_EQ(after({.skip_new = true}), "2 b11 a13");
  EXPECT_EQ(after({.skip_existing = true}), "2 a1 b2 c14");
  EXPECT_EQ(after({.where = R"({"g":0})"}), "3 b2 a13 c14");
  EXPECT_EQ(after({.skip_new = true, .where = R"({"$id":"b"})"}), "1 a1 b11");
  EXPECT_EQ(after({.replace_where = R"({"g":1})", .skip_existing = true}), "2 a1 b2 c14");
}

TEST_P(Transactions, ModifyReplacesMetadataInPlaceOrNotAtAll) {
  Collection collection({.device = device().id(), .text = "t"});
  collection.add(numbered(50), random().vectors(50, 2).view(), Strings(50, R"({"g":0,"t":"w0"})"));
  const Modifier change = [](std::string_view id, std::string_view old) {
    EXPECT_EQ(old, R"({"g":0,"t":"w0"})");
    return concat(R"({"g":1,"t":"w)", id, R"("})");
  };
  EXPECT_EQ(collection.modify({.ids = Strings{"2", "unknown", "2"}}, change), 1U);
  EXPECT_EQ(collection.modify({.ids = Strings{"1", "2"}, .where = R"({"g":0})"}, change), 1U);
  EXPECT_EQ(collection.modify({.ids = numbered(40), .where = R"({"g":0})"}, change), 38U);
  EXPECT_EQ(collection.search(Query{.target = Strings{"w2"}}).front().at(0).id, "2");
  EXPECT_EQ(collection.info().deleted, 0U);

  const Strings before = listing_of(collection);
  const Modifier spoils_one = [](auto id, auto /*old*/) { return id == "9" ? "[]" : "{}"; };
  EXPECT_ERROR(collection.modify({.where = "{}"}, spoils_one),
               .says = {"\"9\"", "not a JSON object"});
  EXPECT_ERROR(collection.modify({}, change), .says = {"needs ids or a filter"});
  EXPECT_EQ(listing_of(collection), before);
}

TEST_P(Transactions, ASnapshotKeepsItsCommitAndItsVersionsTellWhatHasChanged) {
  const TemporaryFile file;
  Collection collection(file.path(),
                        {.dim = 1, .device = device().id(), .fields = {{"s", Sparse{}}}});
  const Collection follower(file.path(), following(device().id()));
  const Vectors row{{1}};
  collection.add({"a"}, row.view(), {R"({"g":1})"});
  const Snapshot first = collection.snapshot();
  const auto changes_schema = [&](const std::function<void()>& write) {
    const std::array before{collection.last_known_snapshot(), follower.snapshot()};
    write();
    EXPECT_EQ(follower.last_known_snapshot().version(), before[1].version());
    const std::array after{collection.last_known_snapshot(), follower.snapshot()};
    const auto has_changed = [&](std::size_t i) {
      EXPECT_NE(after[i].version(), before[i].version());
      return after[i].schema_version() != before[i].schema_version();
    };
    EXPECT_EQ(has_changed(0), has_changed(1));
    return has_changed(0);
  };
  EXPECT_FALSE(changes_schema([&] { collection.add({"b"}, row.view()); }));
  EXPECT_FALSE(changes_schema([&] { collection.remove({.ids = Strings{"a"}}); }));
  EXPECT_TRUE(changes_schema([&] { collection.set_property("p", "[1]"); }));
  EXPECT_TRUE(changes_schema([&] { collection.set_idf("s", true); }));
  EXPECT_TRUE(std::get<Sparse>(follower.snapshot().fields().at("s")).idf);
  EXPECT_ERROR(collection.set_idf("", true), .says = {"only a Sparse one"});

  EXPECT_TRUE(first.properties().empty());
  EXPECT_TRUE(first.contains("a") && !first.contains("b"));
  EXPECT_EQ(first.get({"b", "a"}).at(1).value().metadata, R"({"g":1})");
  EXPECT_EQ(first.count(R"({"g":1})"), 1U);
  EXPECT_EQ(first.facets("g"), (std::vector<Facet>{{"1", 1}}));
}

}  // namespace
}  // namespace nearfield::test
