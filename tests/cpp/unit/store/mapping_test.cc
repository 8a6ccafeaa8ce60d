// Files whose large frames are mapped, and not read.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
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
    const Collection follower(file.path(),
                              {.device = "cpu", .read_only = true, .follow = true, .mmap = true});
    const auto expect_agreement = [&] {
      writer.settle();
      const Collection unmapped = open_mapped(file, false);
      const Collection mapped = open_mapped(file);
      for (const Collection* other : {&mapped, &follower, &std::as_const(writer)}) {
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
    if (throws([&] { open_mapped(file).close(); }, {.code = ErrorCode::kStorageError})) {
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

}  // namespace
}  // namespace nearfield::test
