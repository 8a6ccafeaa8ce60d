// Codebooks that small writes outgrow, and that the background trains again.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <string_view>

#include "base/scope_exit.h"
#include "index/quantize/training.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// Fills a collection of 1-bit codes whose first 300 rows train its codebook.
class Filler {
 public:
  static constexpr std::size_t kDim = 32;

  explicit Filler(bool maps = false)
      : options_{.metric = Metric::kEuclidean,
                 .storage = Storage::kBit,
                 .index = Hnsw{.m = 8, .ef_construction = 40},
                 .device = "cpu",
                 .mmap = maps} {
    reopen();
    collection.add(numbered(300), random_.vectors(300, kDim).view());
  }

  void reopen() { collection = Collection(file_.path(), options_); }

  /// Adds rows that are moved by `shift`, in small writes. Returns how many of those encoded all.
  std::size_t grow_to(std::size_t rows, float shift) {
    constexpr std::size_t kBatch = 20;
    std::size_t trainings = 0;
    const Progress count = [&](std::string_view stage, std::size_t done, std::size_t total) {
      trainings += stage == "encode" && total > kBatch && done == total ? 1 : 0;
    };
    while (collection.size() < rows) {
      Vectors batch = random_.vectors(kBatch, kDim);
      for (float& value : batch.values()) {
        value += shift;
      }
      collection.add(numbered(kBatch, collection.size()), batch.view(), {}, {.progress = count});
    }
    return trainings;
  }

  /// Returns whether that encoded the rows. No record may change, in memory or in the file.
  bool settles_by_training() {
    const Contents before = contents_of(collection);
    bool has_trained = false;
    collection.settle({.progress = [&](std::string_view stage, std::size_t, std::size_t) {
      has_trained |= stage == "encode";
    }});
    const Collection reader = open_reader(file_.path());
    EXPECT_TRUE(contents_of(collection) == before && contents_of(reader) == before);
    EXPECT_LT(reader.info().unlinked, 40U);
    return has_trained;
  }

  Collection collection{CollectionOptions{.device = "cpu"}};

 private:
  CollectionOptions options_;
  Random random_{32};
  TemporaryFile file_;
};

TEST_F(Durability, SmallWritesLeaveAnOutgrownCodebookToTheBackground) {
  Filler filler;
  EXPECT_EQ(filler.grow_to(600, 0), 0U);
  EXPECT_FALSE(filler.settles_by_training());
  EXPECT_EQ(filler.grow_to(700, 0), 0U);
  EXPECT_TRUE(filler.settles_by_training());
  EXPECT_FALSE(filler.settles_by_training());
}

TEST_F(Durability, TheBackgroundTrainsAFinalCodebookAgainOnlyIfTheRowsHaveDrifted) {
  index::set_enough_to_train(300);
  const ScopeExit restore([] { index::set_enough_to_train(index::kEnoughToTrain); });
  for (const bool maps : {false, true}) {
    Filler filler(maps);
    EXPECT_EQ(filler.grow_to(620, 0), 0U);
    EXPECT_FALSE(filler.settles_by_training());
    EXPECT_EQ(filler.grow_to(1'240, 5), 0U);
    EXPECT_TRUE(filler.settles_by_training());
    filler.reopen();
    EXPECT_FALSE(filler.settles_by_training());
  }
}

TEST_F(Durability, AnUpdateThatDropsTheOriginalsEncodesTheVectorsThatItKeeps) {
  index::set_enough_to_train(300);
  const ScopeExit restore([] { index::set_enough_to_train(index::kEnoughToTrain); });
  Collection collection({.metric = Metric::kEuclidean,
                         .device = "cpu",
                         .quantized = Quantized{.originals = Originals::kNone},
                         .fields = {{"other", Dense{}}}});
  const Vectors rows = Random(33).vectors(299, 32);
  collection.add(numbered(299), rows.view());
  collection.add({"a", "b"}, nearfield::Vectors{});

  // The vectors of "a" and "b" are enough to train on. Then "7" moves, and keeps its own.
  const std::array<std::size_t, 2> first_two{0, 1};
  collection.update({"a", "b", "7"}, {},
                    {.vectors = {{"", {rows.view().slice(0, 2), first_two}},
                                 {"other", {rows.view().slice(0, 3)}}}});
  const Record kept = collection.get({"7"}).front().value();
  ASSERT_EQ(kept.vector.size(), 32U);
  for (std::size_t i = 0; i < kept.vector.size(); ++i) {
    EXPECT_NEAR(kept.vector[i], rows[7][i], 0.1);
  }
}

TEST_F(Durability, AWriteTrainsTheCodebookOfWritersThatAreTooShortLivedTo) {
  for (const std::size_t enough : {std::size_t{300}, index::kEnoughToTrain}) {
    index::set_enough_to_train(enough);
    Filler filler;
    EXPECT_EQ(filler.grow_to(700, 5), 0U);
    filler.reopen();
    EXPECT_EQ(filler.grow_to(1'240, 5), 1U);
  }
}

}  // namespace
}  // namespace nearfield::test
