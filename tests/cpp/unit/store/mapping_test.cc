// Files whose large frames are mapped, and not read.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/errors.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

Collection open_mapped(const TemporaryFile& file, bool maps = true) {
  return Collection(file.path(), {.device = "cpu", .read_only = true, .mmap = maps});
}

std::vector<std::pair<std::string, float>> answers_of(const Collection& collection,
                                                      const Vectors& queries) {
  std::vector<std::pair<std::string, float>> answers;
  for (const Method method : {Method::kScan, Method::kWalk}) {
    for (const Hits& hits : collection.search(queries.view(), 10, {.method = method})) {
      for (const Hit& hit : hits) {
        answers.emplace_back(hit.id, hit.score);
      }
    }
  }
  return answers;
}

TEST_F(Durability, MappedAndUnmappedLoadsGiveTheSameResults) {
  Random random(16);
  constexpr std::size_t kDim = 37;  // Its rows have padding.
  const Vectors queries = random.vectors(5, kDim);
  for (const Storage storage :
       {Storage::kF32, Storage::kF16, Storage::kInt8, Storage::kPq, Storage::kBit}) {
    SCOPED_TRACE(static_cast<int>(storage));
    const TemporaryFile file;
    Collection writer(file.path(), {.storage = storage,
                                    .index = Hnsw{.m = 4, .ef_construction = 8},
                                    .device = "cpu",
                                    .mmap = true});
    Collection follower(file.path(),
                        {.device = "cpu", .read_only = true, .follow = true, .mmap = true});
    const auto expect_agreement = [&] {
      writer.settle();
      const Collection unmapped = open_mapped(file, false);
      const Collection mapped = open_mapped(file);
      for (const Collection* other : {&mapped, &std::as_const(follower), &std::as_const(writer)}) {
        EXPECT_TRUE(contents_of(*other) == contents_of(unmapped));
        EXPECT_EQ(answers_of(*other, queries), answers_of(unmapped, queries));
      }
    };
    std::size_t first = 0;
    for (const std::size_t count : {2'500, 3, 2'000, 100}) {
      writer.upsert(numbered(count, first), random.vectors(count, kDim).view());
      first += count * 9 / 10;
      expect_agreement();
    }
    writer.compact();
    follower.settle();  // Until it has reloaded the file, it walks the old graph.
    expect_agreement();
  }
}

TEST_F(Durability, AMappedSnapshotOutlivesItsFile) {
  const TemporaryFile file;
  const Vectors rows = Random(17).vectors(600, 128);
  Collection collection(file.path(), {.device = "cpu", .mmap = true});
  collection.add(numbered(rows.rows()), rows.view());
  const Snapshot snapshot = collection.snapshot();
  collection.clear();
  collection.close();
  EXPECT_EQ(snapshot.search(rows.view().slice(599, 1), 1).rows(0, 0), 599);
}

TEST_F(Durability, AFlippedByteOfMappedRowsIsRefused) {
  const TemporaryFile file;
  // Just over one part, so that the frame is mapped and has a second, short part.
  const Vectors rows = Random(18).vectors(17, 1'024);
  Corpus(rows.view(), {.metric = Metric::kDot, .device = "cpu"}).save(file.path());
  const std::string whole = file.read();
  const std::string payload(reinterpret_cast<const char*>(rows.values().data()),
                            rows.values().size_bytes());
  const std::size_t start = whole.find(payload);
  ASSERT_EQ(start % 4'096, 0U);
  const auto writable = platform::File::open(file.path(), platform::File::Access::kWrite).value();
  const auto put = [&](std::size_t offset, char byte) {
    writable.write(offset, std::as_bytes(std::span(&byte, 1)));
  };
  const std::size_t end = start + payload.size() + 2 * sizeof(std::uint64_t);  // With its sums.
  // Every byte near the ends of the two parts, and a sample of the others.
  for (std::size_t offset = start; offset < end;
       offset += (offset - start + 64) % 4'096 < 128 ? 1 : 31) {
    put(offset, static_cast<char>(whole[offset] ^ (1 << offset % 8)));
    ASSERT_TRUE(throws([&] { open_mapped(file).close(); }, {.code = ErrorCode::kStorageError}))
        << offset;
    put(offset, whole[offset]);
  }

  // The rows are the file's own pages: they change with it.
  const Collection mapped = open_mapped(file);
  put(start, static_cast<char>(whole[start] ^ 1));
  EXPECT_NE(mapped.get({"0"}).front().value().vector.front(), rows[0][0]);
}

TEST_F(Durability, DamageToMappedCodesOrAMappedGraphReachesNoResult) {
  const TemporaryFile file;
  const Vectors rows = Random(19).vectors(2'100, 32);
  Corpus(rows.view(),
         {.storage = Storage::kInt8, .index = Hnsw{.m = 4, .ef_construction = 8}, .device = "cpu"})
      .save(file.path());
  const std::string whole = file.read();
  const Vectors queries = rows.slice(0, 3);
  const auto answers = answers_of(open_mapped(file), queries);
  std::size_t refusals = 0;
  std::size_t rebuilds = 0;
  for (std::size_t offset = 12'288; offset < whole.size(); offset += 4'999) {
    std::string damaged = whole;
    damaged[offset] = static_cast<char>(damaged[offset] ^ 0x10);
    file.write(damaged);
    if (throws([&] { static_cast<void>(contents_of(open_mapped(file))); },
               {.code = ErrorCode::kStorageError})) {
      ++refusals;
      continue;
    }
    const bool is_noticed =
        throws([&] { Collection::check(file.path()); }, {.code = ErrorCode::kStorageError});
    rebuilds += is_noticed ? 1 : 0;
    ASSERT_TRUE(is_noticed || whole[offset] == 0) << offset;
    ASSERT_EQ(answers_of(open_mapped(file), queries), answers) << offset;
  }
  EXPECT_GT(refusals, 60U);
  EXPECT_GT(rebuilds, 10U);
}

/// Compressed rows whose originals take several parts of a frame. A byte of one is flipped.
class DamagedOriginal : public Durability {
 protected:
  static constexpr std::size_t kBad = 300;

  DamagedOriginal() {
    Corpus(rows_.view(), {.metric = Metric::kEuclidean, .storage = Storage::kInt8, .device = "cpu"})
        .save(file_.path());
    std::string bytes = file_.read();
    const std::string row(reinterpret_cast<const char*>(rows_[kBad].data()),
                          rows_[kBad].size_bytes());
    bytes.at(bytes.find(row)) ^= 1;
    file_.write(bytes);
  }

  [[nodiscard]] Corpus load() const {
    return Corpus::load(file_.path(), {.device = "cpu", .mmap = true});
  }

  Vectors rows_ = Random(20).vectors(600, 100);
  TemporaryFile file_;
};

TEST_F(DamagedOriginal, ItIsNotReadByOpeningOrByCallsOnOtherRows) {
  Collection collection(file_.path(), {.device = "cpu", .mmap = true});
  collection.add({"new"}, rows_.view().slice(1, 1));
  EXPECT_EQ(collection.search(rows_.view().slice(0, 1), 1, {.ef = 1}).front().at(0).id, "0");
  EXPECT_TRUE(std::ranges::equal(collection.get({"599"}).front().value().vector, rows_[599]));
}

TEST_F(DamagedOriginal, EveryCallThatWouldReadItIsRefusedEachTime) {
  const Corpus corpus = load();
  Collection collection(file_.path(), {.device = "cpu", .mmap = true});
  const MatrixView near = rows_.view().slice(kBad, 1);
  const MatrixView far = rows_.view().slice(0, 1);
  const std::vector<std::int64_t> bad{kBad};
  const MatrixView number = MatrixView::of(std::span(bad));
  const TemporaryFile copy;
  const std::vector<std::function<void()>> calls{
      [&] { static_cast<void>(corpus.search(near, 1)); },
      [&] { static_cast<void>(corpus.search(near, 1, {.ef = 1})); },
      [&] { static_cast<void>(corpus.search(far, 1, {.exact = true})); },
      [&] { static_cast<void>(corpus.neighbors(1, number, {.ef = 1})); },
      [&] { static_cast<void>(corpus.within(far, 0.1F)); },
      [&] { static_cast<void>(corpus.scores(far)); },
      [&] { static_cast<void>(corpus.gather(number)); },
      [&] { static_cast<void>(corpus.to("cpu").gather(number)); },
      [&] { static_cast<void>(corpus.appended(Random(21).vectors(700, 100).view())); },
      [&] { corpus.save(copy.path()); },
      [&] { static_cast<void>(collection.get({std::to_string(kBad)})); },
      [&] { collection.backup(copy.path()); },
      [&] { collection.compact(); },
      [&] { Collection::check(file_.path()); }};
  for (const std::function<void()>& call : calls) {
    EXPECT_TRUE(throws(call, {.code = ErrorCode::kStorageError, .says = {"damaged"}}))
        << "call " << &call - calls.data();
  }
}

TEST(FileThreads, ThreadsThatVerifyTheSameOriginalsAtOnceGetTheResultsOfAnUnmappedFile) {
  const TemporaryFile file;
  const Vectors rows = Random(22).vectors(3'000, 40);
  Corpus(rows.view(),
         {.storage = Storage::kInt8, .index = Hnsw{.m = 4, .ef_construction = 8}, .device = "cpu"})
      .save(file.path());
  const Vectors queries = rows.slice(0, 20);
  const auto answers = answers_of(open_mapped(file, false), queries);
  const Collection mapped = open_mapped(file);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { EXPECT_EQ(answers_of(mapped, queries), answers); });
  }
}

}  // namespace
}  // namespace nearfield::test
