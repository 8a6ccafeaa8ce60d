// Files that are cut short, or have a wrong byte.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "support/errors.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

constexpr std::size_t kFirstFrame = 12'288;

/// A closed file with a few commits, whose frames have every type that its settings allow.
struct SmallFile {
  explicit SmallFile(const CollectionOptions& options) {
    const TemporaryFile file;
    Collection collection(file.path(), options);
    const auto note_commit = [&] {
      commits.push_back(contents_of(collection));
      ends.push_back(file.read().size());
    };
    const Vectors vectors = Random(8).vectors(14, Model::kDim);
    note_commit();
    collection.add(numbered(10), vectors.view().slice(0, 10), Strings(10, R"({"n":1})"));
    note_commit();
    collection.update({"3"}, {R"({"n":2})"});
    note_commit();
    collection.remove({.ids = Strings{"5"}});
    note_commit();
    collection.upsert(numbered(4, 9), vectors.view().slice(10, 4));
    note_commit();
    collection.close();
    bytes = file.read();
  }

  [[nodiscard]] std::string flipped(std::size_t offset) const {
    std::string damaged = bytes;
    damaged[offset] = static_cast<char>(damaged[offset] ^ (1 << offset % 8));
    return damaged;
  }

  /// The records of the last commit that ends at or before `offset`.
  [[nodiscard]] const Contents& commit_before(std::size_t offset) const {
    return commits.at(std::ranges::upper_bound(ends, offset) - ends.begin() - 1);
  }

  std::string bytes;
  std::vector<Contents> commits;
  std::vector<std::size_t> ends;
};

const Expected as_damaged{.code = ErrorCode::kStorageError};

/// Whether opening is refused and leaves the file alone, or shows the last commit, whole.
::testing::AssertionResult is_refused_or_whole(const TemporaryFile& file, const SmallFile& sound,
                                               bool read_only) {
  const std::string before = file.read();
  try {
    const Collection collection(file.path(), {.device = "cpu", .read_only = read_only});
    const Hits hits =
        collection.search(Vectors(1, Model::kDim).view(), 99, {.method = Method::kWalk}).front();
    return ::testing::AssertionResult(contents_of(collection) == sound.commits.back() &&
                                      hits.size() == collection.size());
  } catch (const Error& error) {
    return ::testing::AssertionResult(error.code() == as_damaged.code && file.read() == before)
           << error.what();
  }
}

void flip_each_byte(const CollectionOptions& options, std::size_t first) {
  const SmallFile sound(options);
  const TemporaryFile file;
  std::size_t unnoticed = 0;
  for (std::size_t offset = first; offset < sound.bytes.size(); ++offset) {
    file.write(sound.flipped(offset));
    if (offset >= kFirstFrame && !throws([&] { Collection::check(file.path()); }, as_damaged)) {
      ASSERT_EQ(sound.bytes[offset], 0) << "the check misses byte " << offset << ", in no gap";
      ++unnoticed;
    }
    ASSERT_TRUE(is_refused_or_whole(file, sound, true)) << "byte " << offset;
    if (sound.bytes[offset] != 0) {
      ASSERT_TRUE(is_refused_or_whole(file, sound, false)) << "byte " << offset << ", as a writer";
    }
  }
  EXPECT_LT(unnoticed, (sound.bytes.size() - kFirstFrame) / 5);
}

TEST_F(Durability, AnyFlippedByteIsReportedOrDoesNoHarm) { flip_each_byte(modelled(), 0); }

TEST_F(Durability, AnyFlippedByteOfCompressedRowsIsReportedOrDoesNoHarm) {
  CollectionOptions options = modelled();
  options.storage = Storage::kInt8;
  flip_each_byte(options, kFirstFrame);
}

TEST_F(Durability, EveryPartOfALargeFrameIsChecked) {
  const TemporaryFile file;
  Corpus(Random(9).vectors(1'000, 50).view(), {.device = "cpu"}).save(file.path());
  const std::string whole = file.read();
  std::size_t flips = 0;
  for (std::size_t offset = kFirstFrame; offset < whole.size(); offset += 1'999) {
    if (std::string damaged = whole; damaged[offset] != 0) {
      damaged[offset] = 0;
      file.write(damaged);
      ASSERT_TRUE(throws([&] { open_reader(file.path()).close(); }, as_damaged)) << offset;
      ++flips;
    }
  }
  EXPECT_GT(flips, 80U);
}

TEST_F(Durability, AFileThatIsCutShortAnywhereIsRefused) {
  const SmallFile sound(modelled());
  const TemporaryFile file;
  for (std::size_t size = 0; size < sound.bytes.size(); ++size) {
    file.write(sound.bytes.substr(0, size));
    ASSERT_TRUE(throws([&] { open_reader(file.path()).close(); }, as_damaged)) << size << " bytes";
    // A writer takes an empty file for a new collection.
    if (size > 0) {
      ASSERT_TRUE(throws([&] { open_writer(file.path()).close(); }, as_damaged))
          << size << " bytes";
      ASSERT_EQ(file.read().size(), size);
    }
  }
}

TEST_F(Durability, StaleOrForeignFramesAfterTheEndAreNoCommit) {
  const SmallFile sound(modelled());
  const SmallFile twin(modelled());
  const TemporaryFile file;
  for (const std::size_t end : sound.ends) {
    for (const SmallFile* source : {&sound, &twin}) {
      file.write(sound.bytes + source->bytes.substr(end));
      EXPECT_EQ(contents_of(open_reader(file.path())), sound.commits.back());
      EXPECT_EQ(contents_of(open_writer(file.path())), sound.commits.back());
    }
    if (end < sound.bytes.size()) {
      file.write(sound.bytes.substr(0, end) + twin.bytes.substr(end));
      EXPECT_ERROR(open_reader(file.path()), .code = ErrorCode::kStorageError);
    }
  }
}

TEST_F(Durability, RecoverySavesTheWholeCommitsBeforeTheDamage) {
  const SmallFile sound(modelled());
  const TemporaryFile file;
  const auto saves = [&](const std::string& bytes, const Contents& least) {
    const TemporaryFile copy;
    file.write(bytes);
    const std::size_t count = Collection::recover(file.path(), copy.path());
    EXPECT_EQ(Collection::check(copy.path()), count);
    EXPECT_EQ(file.read(), bytes);
    // Damage that costs only the graph may leave later commits whole.
    const Contents saved = contents_of(open_reader(copy.path()));
    return std::find(std::ranges::find(sound.commits, least), sound.commits.end(), saved) !=
           sound.commits.end();
  };
  for (std::size_t offset = sound.ends.front(); offset < sound.bytes.size(); offset += 7) {
    ASSERT_TRUE(saves(sound.bytes.substr(0, offset), sound.commit_before(offset))) << offset;
    ASSERT_TRUE(saves(sound.flipped(offset), sound.commit_before(offset))) << offset;
  }
  std::string without_slots = sound.bytes;
  std::fill(without_slots.begin() + 4'096, without_slots.begin() + kFirstFrame, '\0');
  EXPECT_TRUE(saves(without_slots, sound.commits.back()));
}

}  // namespace
}  // namespace nearfield::test
