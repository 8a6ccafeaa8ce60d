// Compressed rows as they are added to, moved and saved.
#include <cstdint>
#include <string>
#include <vector>

#include "index/io/corpus_file.h"
#include "index/placement/version.h"
#include "support/compression_test.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_COMPRESSION_SUITE(CodesChanging);

Strings ids_from(std::size_t first, std::size_t count) {
  Strings ids;
  for (std::size_t row = first; row < first + count; ++row) {
    ids.push_back(std::to_string(row));
  }
  return ids;
}

Vectors vectors_of(const Collection& collection, const Strings& ids) {
  Vectors vectors(ids.size(), collection.dim().value_or(0));
  std::size_t row = 0;
  for (const std::optional<Record>& record : collection.get(ids)) {
    vectors.set_row(row++, record.value_or(Record{}).vector);
  }
  return vectors;
}

/// The length of the difference, as a share of that of `truth`.
double loss(Vectors decoded, const Vectors& truth) {
  for (std::size_t i = 0; i < truth.values().size(); ++i) {
    decoded.values()[i] -= truth.values()[i];
  }
  return length(decoded.values()) / length(truth.values());
}

TEST_P(CodesChanging, RowsThatComeAFewAtATimeAreFoundAndOldSnapshotsStay) {
  const Vectors rows = random().vectors(sized(300, 66), 20).shifted(4);
  for (const Quantized& settings : each_setting()) {
    SCOPED_TRACE(describe(settings));
    Corpus corpus = compress(rows.slice(0, 0), settings, Metric::kEuclidean,
                             Hnsw{.m = 4, .ef_construction = 12});
    const Corpus early = corpus.appended(rows.view().slice(0, 3));
    const Neighbors before = early.search(rows.view().slice(0, 3));
    corpus = early;
    for (std::size_t first = 3; first < rows.rows(); first += 21) {
      corpus =
          corpus.appended(rows.view().slice(first, std::min<std::size_t>(21, rows.rows() - first)));
      EXPECT_EQ(corpus.search(rows.view().slice(first, 1), 1, {.method = Method::kScan}).rows(0, 0),
                first);
    }
    EXPECT_TRUE(has_sound_graph(corpus));
    EXPECT_TRUE(is_part_of(early.search(rows.view().slice(0, 3)), before));
    EXPECT_EQ(corpus.quantized().value_or(Quantized{}).originals, settings.originals);
    EXPECT_EQ(corpus.with_index(Index::kFlat).storage(), settings.kind);
    if (is_gpu()) {
      EXPECT_EQ(corpus.memory().host > 0, settings.originals == Originals::kHost);
    }
  }
}

TEST_P(CodesChanging, CopiesFilesAndPartitionsGiveTheSameAnswers) {
  const Vectors rows = random().vectors(sized(1'500, 70), 19);
  const Vectors queries = random().vectors(3, 19);
  for (const Quantized& settings : each_setting()) {
    SCOPED_TRACE(describe(settings));
    const Corpus corpus(on_device(rows.view()), {.device = device().id(), .quantized = settings});
    const Neighbors found = corpus.search(queries.view());
    const TemporaryFile file;
    corpus.save(file.path());
    for (const Corpus& copy :
         {corpus.to("cpu").to(device().id()), corpus.to(device().id() + "," + device().id()),
          Corpus::load(file.path(), {.device = device().id()})}) {
      EXPECT_EQ(copy.quantized(), corpus.quantized());
      EXPECT_TRUE(has_bits(gather_all(copy), Vectors(gather_all(corpus))));
      EXPECT_EQ(to_vector(copy.search(queries.view()).rows), to_vector(found.rows));
    }
  }
}

TEST_P(CodesChanging, ACollectionKeepsItsVectorsThroughEveryKindOfWrite) {
  const Vectors rows = random().vectors(3 * kEnough, 9);
  const Strings kept = ids_from(10, 2 * kEnough);
  for (const Quantized& settings : each_setting()) {
    SCOPED_TRACE(describe(settings));
    const TemporaryFile file;
    const CollectionOptions reading{.device = device().id(), .read_only = true};
    Collection writer(file.path(), {.device = device().id(), .quantized = settings});
    Collection reader(file.path(), reading);
    for (std::size_t first = 0; first < rows.rows(); first += kEnough / 3) {
      writer.add(ids_from(first, kEnough / 3), rows.view().slice(first, kEnough / 3));
      EXPECT_TRUE(reader.refresh());
      EXPECT_TRUE(has_bits(vectors_of(reader, ids_from(0, first + 1)).view(),
                           vectors_of(writer, ids_from(0, first + 1))));
    }
    const Vectors stored = vectors_of(writer, kept);
    writer.update({"12", "90"}, {R"({"a":1})", R"({"a":1})"});
    EXPECT_EQ(writer.remove({.ids = ids_from(0, 10)}), 10U);
    writer.compact();
    EXPECT_TRUE(has_bits(vectors_of(writer, kept).view(), stored));
    writer.close();

    const Collection opened(file.path(), reading);
    EXPECT_TRUE(has_bits(vectors_of(opened, kept).view(), stored));
    EXPECT_EQ(opened.info().storage, settings.kind);
    EXPECT_EQ(Collection::check(file.path()), rows.rows() - 10);
    const std::vector<Hits> hits =
        opened.search(rows.view().slice(90, 1), 5, {.where = {R"({"a":1})"}});
    ASSERT_EQ(hits[0].size(), 2U);
    EXPECT_EQ(hits[0][0].id, "90");
  }
}

TEST_P(CodesChanging, CompactionTrainsOnTheRowsThatAreLeft) {
  const Storage kind = kinds().back();
  const Vectors far = random().vectors(kEnough, 16).shifted(1'000);
  const Vectors rows = random().vectors(sized(1'000, 150), 16);
  const Vectors queries = random().vectors(8, 16);
  Collection collection({.metric = Metric::kEuclidean, .storage = kind, .device = device().id()});
  collection.add(ids_from(10'000, far.rows()), far.view());
  collection.add(ids_from(0, rows.rows()), rows.view());
  collection.remove({.ids = ids_from(10'000, far.rows())});
  collection.compact();
  EXPECT_GE(share_found(collection.snapshot().search(queries.view(), 5), Oracle(rows, kDistance),
                        queries),
            0.95);
}

TEST_P(CodesChanging, SubspacesWaitForTheDimensionThroughClearAndCompact) {
  for (const std::size_t subspaces : {0, 8}) {
    Collection collection(
        {.device = "cpu", .quantized = Quantized{.kind = Storage::kPq, .subspaces = subspaces}});
    collection.clear();
    collection.compact();
    collection.add({"a"}, random().vectors(1, 64).view());
    EXPECT_EQ(collection.info().quantized.value_or(Quantized{}).subspaces,
              subspaces > 0 ? subspaces : 16);
  }
}

TEST_P(CodesChanging, AFileWithoutADimensionAgreesWithItsDefaultSubspaces) {
  const TemporaryFile file;
  Collection(file.path(), {.storage = Storage::kPq, .device = "cpu"}).close();
  const auto open = [&](std::optional<std::size_t> dim, std::size_t subspaces) {
    const Quantized settings{.kind = Storage::kPq, .subspaces = subspaces};
    return Collection(file.path(), {.dim = dim, .device = "cpu", .quantized = settings}).info();
  };
  EXPECT_ERROR(open(std::nullopt, 4), .says = {"subspaces is 4", "no number yet", "default"});
  EXPECT_ERROR(open(16, 8), .says = {"subspaces is 8", "has 4", "default"});
  EXPECT_EQ(open(16, 4).quantized.value_or(Quantized{}).subspaces, 4U);
}

TEST_P(CodesChanging, ACodebookGoesWithTheLastOfItsCodes) {
  const Vectors rows = random().vectors(kEnough, 16);
  const Strings ids = ids_from(0, kEnough);
  const TemporaryFile file;
  Collection collection(file.path(), {.metric = Metric::kEuclidean,
                                      .device = device().id(),
                                      .quantized = Quantized{Storage::kInt8, Originals::kNone}});
  collection.add(ids, rows.shifted(1'000).view());
  collection.remove({.ids = ids});
  collection.compact();
  EXPECT_EQ(Collection::check(file.path()), 0U);
  collection.add(ids, rows.view());
  EXPECT_LT(loss(vectors_of(collection, ids), rows), 0.02);
}

TEST_P(CodesChanging, ReplacedRowsDoNotCostTheOriginals) {
  const Vectors rows = random().vectors(kEnough - 8, 16);
  Strings ids = ids_from(5, rows.rows());
  ids.front() = ids.back();
  const TemporaryFile file;
  Collection collection(file.path(), {.metric = Metric::kEuclidean,
                                      .device = device().id(),
                                      .quantized = Quantized{Storage::kInt8, Originals::kNone}});
  collection.add(ids_from(0, rows.rows()), rows.shifted(10).view());
  collection.upsert(ids, rows.view());
  EXPECT_TRUE(
      has_bits(vectors_of(collection, ids_from(0, 6)).view(), rows.shifted(10).slice(0, 6)));
  EXPECT_TRUE(has_bits(vectors_of(collection, ids_from(6, rows.rows() - 1)).view(),
                       rows.slice(1, rows.rows() - 1)));
  EXPECT_EQ(Collection::check(file.path()), rows.rows() + 5);
}

TEST_P(CodesChanging, RowsThatFollowPlaceholdersKeepTheirDirections) {
  if (!device().can_hold(Storage::kPq)) {
    GTEST_SKIP() << "the device has no pq";
  }
  const Vectors rows = random().vectors(30, 30);
  const TemporaryFile file;
  compress(Vectors(300, 30), {Storage::kPq, Originals::kNone})
      .appended(rows.view())
      .save(file.path());
  const Vectors decoded(gather_all(Corpus::load(file.path(), {.device = device().id()})));
  EXPECT_EQ(length(decoded.slice(0, 300).values()), 0);
  EXPECT_LT(loss(decoded.slice(300, 30), rows), 0.5);
}

TEST_P(CodesChanging, ACodebookOfPlaceholdersIsTrainedAgainOnceTheRowsHaveDoubled) {
  const Vectors rows = random().vectors(3 * kEnough, 16);
  const Corpus first = compress(Vectors(kEnough, 16, 1), {kinds().back()});
  const Corpus second = first.appended(rows.view().slice(0, kEnough));
  const Corpus third = second.appended(rows.view());
  EXPECT_TRUE(index::share_codebook(first, second));
  EXPECT_FALSE(index::share_codebook(second, third));
  EXPECT_TRUE(index::share_codebook(third, third.appended(rows.followed_by(rows).view())));
}

TEST_P(CodesChanging, AnOutlierLeavesTheOtherCodesAlone) {
  const Vectors rows = random().vectors(2 * kEnough, 16);
  for (const Storage kind : kinds()) {
    SCOPED_TRACE(to_string(kind));
    const auto loss_before = [&](const Vectors& last) {
      const Corpus corpus = compress(rows.followed_by(last), {kind, Originals::kNone});
      return loss(Vectors(gather_all(corpus)).slice(0, rows.rows()), rows);
    };
    EXPECT_LT(loss_before(rows.slice(0, 1).scaled(1e6F)), 2 * loss_before(rows.slice(0, 1)));
  }
}

TEST_P(CodesChanging, AutoSurvivesTheFailureOfEachStep) {
  const Vectors rows = random().integers(kEnough + 10, 5, -9, 9);
  const Vectors queries = random().integers(2, 5, -9, 9);
  const Oracle oracle(rows, kDistance);
  for (const Originals originals : {Originals::kHost, Originals::kDevice, Originals::kNone}) {
    index::set_mirror_limit(originals == Originals::kHost ? index::kMirrorLimit : 0);
    bool has_failed = true;
    for (std::size_t steps = 0; has_failed && !HasFailure(); steps += sized(1, 1 + steps / 2)) {
      SCOPED_TRACE(::testing::Message() << to_string(originals) << " " << steps);
      gpu().fail_after(steps, ErrorCode::kDeviceError);
      const Corpus corpus =
          Corpus(rows.view().slice(0, 10),
                 {.metric = Metric::kEuclidean, .quantized = Quantized{.originals = originals}})
              .appended(rows.view().slice(10, kEnough));
      EXPECT_GE(share_found(corpus.search(queries.view()), oracle, queries), 0.9);
      has_failed = revive();
    }
  }
}

TEST_P(CodesChanging, AutoTakesTheCpuForAKindThatTheGpuLacks) {
  const Corpus corpus(Vectors(2, 4, 1).view(), {.storage = Storage::kBit});
  EXPECT_EQ(corpus.device(), device().can_hold(Storage::kBit) ? gpu().id() : "cpu");
}

TEST_P(CodesChanging, ListedRowsGetTheScoresOfAScanAndDecodeToUnitLength) {
  const Vectors rows = random().vectors(kEnough + 2, 16);
  const RowNumbers all = first_rows(rows.rows());
  const MatrixView query = rows.view().slice(0, 1);
  for (const Storage kind : kinds()) {
    SCOPED_TRACE(to_string(kind));
    const Corpus corpus = compress(rows, {kind, Originals::kNone});
    const auto listed = RowFilter::per_query(MatrixView::of(all));
    EXPECT_TRUE(is_part_of(corpus.search(query, 10, {.allow = listed}), corpus.search(query)));
    const Array<float> unit = corpus.gather(MatrixView::of(all), {.normalize = true});
    EXPECT_NEAR(length(unit.row(7)), 1, 1e-5);
  }
}

}  // namespace
}  // namespace nearfield::test
