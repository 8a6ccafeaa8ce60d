// Collections that go on answering after another writer has compacted their file.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/scope_exit.h"
#include "index/quantize/training.h"
#include "support/errors.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// A file that is large enough to be reloaded in the background, with 40 deleted rows.
class CompactedFile {
 public:
  static constexpr std::size_t kDim = 24;
  static constexpr std::size_t kIds = 200;

  explicit CompactedFile(CollectionOptions options = {}) {
    options.index = Hnsw{.m = 4, .ef_construction = 8};
    options.device = "cpu";
    writer = Collection(file.path(), options);
    writer.add({"ballast"}, random.vectors(1, kDim).view(),
               {R"({"text":")" + std::string(300'000, 'x') + "\"}"});
    writer.add(numbered(kIds), random.vectors(kIds, kDim).view());
    writer.upsert(numbered(40, 20), random.vectors(40, kDim).view());
  }

  /// Replaces, updates and deletes a few records.
  void change(Collection& collection) {
    const Strings ids = random_ids(6, kIds, random);
    collection.upsert(ids, random.vectors(ids.size(), kDim).view());
    const std::string id = std::to_string(random.below(kIds));
    if (collection.contains(id)) {
      collection.update({id}, {R"({"n":)" + std::to_string(random.below(3)) + "}"});
    }
    collection.remove({.ids = random_ids(2, kIds, random)});
  }

  void expect_to_agree(const Collection& other) const {
    const Contents contents = contents_of(writer);
    EXPECT_TRUE(contents_of(other) == contents);
    EXPECT_EQ(other.count(R"({"n":1})"), writer.count(R"({"n":1})"));
    const auto& [id, vector, metadata] = contents.back();
    const Hits hits = other.search(MatrixView::of(vector.data(), 1, kDim), 1, {.ef = 400}).front();
    EXPECT_EQ(hits.at(0).id, id);
  }

  Random random{31};
  TemporaryFile file;
  Collection writer{CollectionOptions{.device = "cpu"}};
};

TEST_F(Durability, ReadsAfterAnotherWritersCompactionSeeEveryCommitWithoutLoadingTheFile) {
  for (const bool maps : {false, true}) {
    for (const Storage storage : {Storage::kF32, Storage::kInt8, Storage::kPq}) {
      CompactedFile shared({.storage = storage, .mmap = maps});
      Collection follower(shared.file.path(),
                          {.device = "cpu", .read_only = true, .follow = true, .mmap = maps});
      shared.change(shared.writer);
      shared.writer.compact();
      for (std::size_t turn = 0; turn < 6; ++turn) {
        shared.change(shared.writer);
        shared.writer.settle();
        shared.expect_to_agree(follower);
        EXPECT_GE(follower.info().deleted, shared.writer.info().deleted + 40);
      }
      follower.settle();
      EXPECT_EQ(follower.info().deleted, shared.writer.info().deleted);
      EXPECT_EQ(follower.info().unlinked, shared.writer.info().unlinked);
      shared.change(shared.writer);
      shared.expect_to_agree(follower);
    }
  }
}

/// Upserts six records, of which three have each field but the text.
void upsert_fields(Collection& collection, const Strings& ids, Random& random) {
  const Vectors rows = random.vectors(6, 8);
  const MatrixView three = rows.view().slice(0, 3);
  const std::array<std::size_t, 3> even{0, 2, 4};
  const std::array<std::size_t, 3> others{1, 2, 5};
  const std::array<std::int64_t, 4> offsets{0, 1, 4, 6};
  const std::array<std::uint32_t, 6> indices{1, 1, 2, 3, 1, 3};
  Strings metadata;
  for (const std::string& id : ids) {
    metadata.push_back(R"({"t":"red shoe )" + id + (random.below(2) == 0 ? " red\"}" : "\"}"));
  }
  collection.upsert(ids,
                    {{"", {.values = three, .records = even, .embedded = std::span(even).first(2)}},
                     {"dense", {three, others}},
                     {"multi", {MultiView{offsets, rows.view()}, even}},
                     {"sparse", {SparseView{offsets, indices, rows.values().first(6)}, others}}},
                    metadata);
}

/// Each record with whether the model made its vector, and then all that each field finds.
std::vector<std::pair<std::string, float>> findings_of(const Collection& collection) {
  std::vector<std::pair<std::string, float>> found;
  for (RecordCursor cursor = collection.records(); const auto record = cursor.next();) {
    found.emplace_back(record->id + record->metadata, record->is_embedded ? 1 : 0);
  }
  const Vectors row = Random(33).vectors(1, 8);
  const std::array<std::int64_t, 2> offsets{0, 1};
  const std::array<std::uint32_t, 1> index{1};
  for (const Query& query : {Query{.target = row.view(), .field = ""},
                             Query{.target = row.view(), .field = "dense", .exact = true},
                             Query{.target = MultiView{offsets, row.view()}},
                             Query{.target = SparseView{offsets, index, row.values().first(1)}},
                             Query{.target = Strings{"red hat"}}}) {
    const Hits hits = collection.search(query, 100).front();
    EXPECT_GT(hits.size(), 10U);
    for (const Hit& hit : hits) {
      found.emplace_back(hit.id, std::round(hit.score * 1'024));
    }
  }
  return found;
}

TEST_F(Durability, EveryKindOfFieldFollowsTheCommitsAfterAnotherWritersCompaction) {
  for (const bool maps : {false, true}) {
    const TemporaryFile file;
    Random random(34);
    Collection writer(file.path(), {.device = "cpu",
                                    .mmap = maps,
                                    .fields = {{"dense", Dense{.storage = Storage::kInt8}},
                                               {"multi", Multi{}},
                                               {"sparse", Sparse{.idf = true}}},
                                    .text = "t",
                                    .model = nearfield::Model{"name", "revision"}});
    writer.add({"ballast"}, nearfield::Vectors{},
               {R"({"x":")" + std::string(300'000, 'x') + "\"}"});
    for (std::size_t first = 0; first < 60; first += 3) {
      upsert_fields(writer, numbered(6, first), random);
    }
    Collection follower(file.path(),
                        {.device = "cpu", .read_only = true, .follow = true, .mmap = maps});
    const std::size_t dropped = writer.info().deleted;
    writer.compact();
    for (std::size_t turn = 0; turn < 5; ++turn) {
      upsert_fields(writer, numbered(6, random.below(60)), random);
      Strings not_embedded;
      for (RecordCursor cursor = writer.records(); const auto record = cursor.next();) {
        if (!record->is_embedded) {
          not_embedded.push_back(record->id);
        }
      }
      writer.update({not_embedded.at(4 * turn + 1), not_embedded.at(4 * turn + 2)},
                    {R"({"t":"blue hat"})", R"({"t":null})"});
      writer.update({"55"}, {}, {.vectors = {{"dense", {random.vectors(1, 8).view()}}}});
      writer.remove({.ids = numbered(1, 10 * turn + 5)});
      EXPECT_EQ(findings_of(follower), findings_of(writer));
      EXPECT_EQ(follower.info().deleted, writer.info().deleted + dropped);
    }
    follower.settle();
    EXPECT_EQ(follower.info().deleted, writer.info().deleted);
    EXPECT_EQ(findings_of(follower), findings_of(writer));
  }
}

TEST_F(Durability, AFollowerKeepsItsOriginalsForAsLongAsTheCompactedFileDoes) {
  index::set_enough_to_train(260);
  const ScopeExit restore([] { index::set_enough_to_train(index::kEnoughToTrain); });
  CompactedFile shared({.quantized = Quantized{Storage::kInt8, Originals::kNone}});
  const Collection follower(shared.file.path(), following("cpu"));
  shared.writer.compact();
  for (std::size_t turn = 0; turn < 6; ++turn) {
    shared.change(shared.writer);
    shared.expect_to_agree(follower);
  }
}

TEST_F(Durability, AWriteThatWaitsForAReloadHoldsUpNeitherReadsNorOtherWriters) {
  CompactedFile shared;
  Collection second = open_writer(shared.file.path());
  shared.writer.compact();
  bool has_loaded = false;
  const Progress meanwhile = [&](std::string_view /*stage*/, std::size_t done, std::size_t) {
    if (done > 100 && !std::exchange(has_loaded, true)) {
      shared.change(shared.writer);
      std::jthread([&] { shared.expect_to_agree(second); }).join();
    }
  };
  second.add({"new"}, shared.random.vectors(1, CompactedFile::kDim).view(), {},
             {.progress = meanwhile});
  EXPECT_TRUE(has_loaded);
  EXPECT_EQ(second.info().deleted, shared.writer.info().deleted);
  shared.expect_to_agree(open_reader(shared.file.path()));
  shared.expect_to_agree(second);
}

TEST_F(Durability, ACollectionThatAwaitsAReloadFollowsWhateverElseBecomesOfTheFile) {
  const std::array<void (*)(CompactedFile&), 3> events{
      [](CompactedFile& shared) { shared.writer.compact(); },
      [](CompactedFile& shared) { shared.writer.set_index(Index::kFlat); },
      [](CompactedFile& shared) {
        shared.writer.backup(shared.file.path("-backup"));
        shared.change(shared.writer);
        Collection::restore(shared.file.path("-backup"), shared.file.path());
      }};
  for (const auto event : events) {
    CompactedFile shared;
    Collection second = open_writer(shared.file.path());
    shared.writer.compact();
    EXPECT_EQ(second.info().deleted, 40U);
    shared.change(shared.writer);
    event(shared);
    shared.expect_to_agree(second);
    shared.change(second);
    shared.expect_to_agree(open_reader(shared.file.path()));
  }
}

TEST_F(Durability, DamageThatAReloadFindsStopsWritesButNoRead) {
  CompactedFile shared;
  Collection second = open_writer(shared.file.path());
  shared.writer.compact();
  const std::size_t offset = shared.file.read().find("xxxx");
  platform::File::open(shared.file.path(), platform::File::Access::kWrite)
      .value()
      .write(offset, std::array{std::byte{'y'}});
  shared.expect_to_agree(second);
  EXPECT_ERROR(shared.change(second), .code = ErrorCode::kStorageError, .says = {"damaged"});
  shared.expect_to_agree(second);
}

TEST(FileThreads, TwoWritersAndAFollowerAgreeWhileEachReloadsInTheBackground) {
  CompactedFile shared({.storage = Storage::kInt8});
  Collection second = open_writer(shared.file.path());
  const Collection follower(shared.file.path(), following("cpu"));
  for (std::size_t turn = 0; turn < 80 && !HasFailure(); ++turn) {
    Collection& one = shared.random.below(2) == 0 ? shared.writer : second;
    shared.random.below(4) == 0 ? one.compact() : shared.change(one);
    shared.expect_to_agree(shared.random.below(2) == 0 ? follower : second);
  }
  EXPECT_EQ(Collection::check(shared.file.path()), follower.size());
}

}  // namespace
}  // namespace nearfield::test
