// Collections on disks and devices that fail.
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "nearfield/devices.h"
#include "runtime/registry.h"
#include "store/database.h"
#include "support/errors.h"
#include "support/faulty_device.h"
#include "support/faulty_disk.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

/// By suffix.
using Image = std::map<std::string, std::string>;

CollectionOptions usual() {
  return {
      .metric = Metric::kEuclidean, .index = Hnsw{.m = 3, .ef_construction = 6}, .device = "cpu"};
}

/// Writes of every kind, with compactions that are asked for and that are not.
std::vector<Step> workload() {
  Random random(7);
  std::vector<Step> steps;
  while (steps.size() < 11) {
    steps.push_back(random_step(steps.empty() ? Model{} : steps.back().after, 150, 120, random));
  }
  const Model last = steps.back().after;
  steps.push_back({[](Collection& collection) { collection.set_index(Hnsw{.m = 2}); }, last});
  steps.push_back({[](Collection& collection) { collection.compact(); }, last});
  return steps;
}

/// What a kill leaves, what a power cut leaves at worst, and two ways in between.
std::vector<Image> images_of(const FaultyDisk& disk, const TemporaryFile& file, Random& random) {
  constexpr std::size_t kSector = 4096;
  std::vector<Image> images(4);
  for (const char* suffix : {"", "-wal", "-journal"}) {
    const auto found = disk.files.find(file.path(suffix));
    if (found == disk.files.end()) {
      continue;
    }
    const auto& [written, synced] = found->second;
    images[0][suffix] = written;
    images[1][suffix] = synced;
    images[2][suffix] = *suffix == '\0' ? synced : written;
    std::string& torn = images[3][suffix] = synced;
    torn.resize(std::max(torn.size(), written.size()));
    for (std::size_t offset = 0; offset < written.size(); offset += kSector) {
      if (random.below(2) == 0) {
        written.copy(&torn[offset], kSector, offset);
      }
    }
  }
  return images;
}

::testing::AssertionResult recovers(const Image& image, const Model& one, const Model& other,
                                    bool read_only) {
  const TemporaryFile file;
  for (const auto& [suffix, bytes] : image) {
    file.write(bytes, suffix);
  }
  const Collection collection(file.path(), {.device = "cpu", .read_only = read_only});
  return one.matches(collection) ? ::testing::AssertionSuccess() : other.matches(collection);
}

TEST(Durability, ACrashAtAnyWriteOrSyncLosesNothingThatWasAcknowledged) {
  const std::vector<Step> steps = workload();
  const TemporaryFile file;
  Collection(file.path(), usual()).close();
  FaultyDisk disk;
  Random random(1);
  std::set<std::tuple<std::size_t, std::size_t, Image>> crashes;
  std::size_t done = 0;
  const auto crash = [&](std::size_t begun) {
    for (const Image& image : images_of(disk, file, random)) {
      crashes.emplace(done, begun, image);
    }
  };
  disk.permit = [&] {
    crash(std::min(done + 1, steps.size()));
    return true;
  };
  Collection collection(file.path(), {.device = "cpu"});
  for (const Step& step : steps) {
    step.write(collection);
    crash(++done);
  }
  collection.close();

  disk.permit = [] { return true; };
  EXPECT_GT(crashes.size(), 200U);
  const auto after = [&](std::size_t count) {
    return count > 0 ? steps[count - 1].after : Model{};
  };
  for (const auto& [acknowledged, begun, image] : crashes) {
    ASSERT_TRUE(recovers(image, after(acknowledged), after(begun), random.below(2) == 0))
        << "after " << acknowledged << " writes";
    disk.files.clear();
  }
}

/// Fails `length` operations, from the one with the number `first` on. Returns whether there was
/// one.
bool survives_failures(const std::vector<Step>& steps, std::size_t first, std::size_t length) {
  const TemporaryFile file;
  FaultyDisk disk;
  Collection collection(file.path(), usual());
  std::size_t operations = 0;
  disk.permit = [&] { return operations++ - first >= length; };
  Random random(first);
  Model model;
  for (const Step& step : steps) {
    try {
      step.write(collection);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kStorageError) << error.what();
      EXPECT_TRUE(model.matches(collection));
      const bool has_healed = length == 1;
      length = 0;
      EXPECT_TRUE(model.matches(Collection(file.path(), {.device = "cpu", .read_only = true})));
      // While even a truncation fails, a commit that was not synced cannot be taken off the disk.
      const Image killed = images_of(disk, file, random).front();
      EXPECT_TRUE(recovers(killed, model, has_healed ? model : step.after, false));
      step.write(collection);
    }
    model = step.after;
  }
  collection.close();
  disk.permit = [] { return true; };
  EXPECT_TRUE(model.matches(Collection(file.path(), {.device = "cpu"})));
  return operations > first;
}

TEST(Durability, AWriteThatTheDiskFailsChangesNothing) {
  const std::vector<Step> steps = workload();
  std::size_t first = 0;
  for (; survives_failures(steps, first, first % 3 == 0 ? SIZE_MAX / 2 : 1); ++first) {
    ASSERT_FALSE(HasFailure()) << "from operation " << first;
  }
  EXPECT_GT(first, 100U);
}

TEST(Durability, ABackupThatTheDiskFailsLeavesTheOldFile) {
  const Step step = workload().front();
  Collection collection(usual());
  step.write(collection);
  const TemporaryFile file;
  file.write("old");
  FaultyDisk disk;
  for (std::size_t permitted = 0; file.read() == "old"; ++permitted) {
    disk.permit = [left = permitted]() mutable { return left-- > 0; };
    try {
      collection.backup(file.path());
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::kStorageError);
      ASSERT_EQ(file.read(), "old");
    }
    ASSERT_TRUE(file.is_alone());
  }
  EXPECT_TRUE(step.after.matches(Collection(file.path(), {.device = "cpu", .read_only = true})));
}

TEST(Durability, DamageIsReportedOrDoesNoHarm) {
  const TemporaryFile file;
  Model model;
  {
    Collection collection(file.path(), usual());
    const std::vector<Step> steps = workload();
    for (const Step& step : std::span(steps).first(steps.size() - 1)) {
      step.write(collection);
      model = step.after;
    }
  }
  const std::string whole = file.read();
  std::size_t refused = 0;
  const auto open = [&](const std::string& bytes) {
    file.write(bytes);
    try {
      return model.matches(Collection(file.path(), {.device = "cpu", .read_only = true}));
    } catch (const Error& error) {
      ++refused;
      return ::testing::AssertionResult(error.code() == ErrorCode::kStorageError) << error.what();
    }
  };
  for (std::size_t size = 0; size < whole.size(); size += 1 + size / 4) {
    ASSERT_TRUE(open(whole.substr(0, size))) << size << " bytes";
  }
  EXPECT_GT(std::exchange(refused, 0), 40U);
  // A page starts with its structure, and its unused bytes are zero.
  for (std::size_t offset = 0; offset < whole.size(); ++offset) {
    if (offset % 16'384 < 24 || (whole[offset] != 0 && offset % 11 == 0)) {
      std::string damaged = whole;
      damaged[offset] = static_cast<char>(damaged[offset] ^ (1 << offset % 8));
      ASSERT_TRUE(open(damaged)) << "byte " << offset;
    }
  }
  EXPECT_GT(refused, 200U);
}

TEST(Durability, AWriteThatRunsOutOfDeviceMemoryChangesNothing) {
  FaultyDevice& device = FaultyDevice::around(runtime::cpu_device());
  const TemporaryFile file;
  CollectionOptions options = usual();
  options.device = device.id();
  Collection collection(file.path(), options);
  Model model;
  std::size_t failures = 0;
  for (const Step& step : workload()) {
    for (std::size_t allocations = 0;; ++allocations, ++failures) {
      trim();
      device.fail_after(allocations, ErrorCode::kOutOfMemory, SIZE_MAX);
      const bool failed =
          throws([&] { step.write(collection); }, {.code = ErrorCode::kOutOfMemory});
      device.mend();
      model = failed ? model : step.after;
      ASSERT_TRUE(model.matches(collection));
      ASSERT_TRUE(model.matches(Collection(file.path(), {.device = "cpu", .read_only = true})));
      if (!failed) {
        break;
      }
    }
  }
  EXPECT_GT(failures, 20U);
}

/// Another program's connection to a collection's file.
class Intruder {
 public:
  explicit Intruder(const TemporaryFile& file) { sqlite3_open(file.path().c_str(), &handle_); }
  Intruder(const Intruder&) = delete;
  Intruder& operator=(const Intruder&) = delete;
  ~Intruder() { sqlite3_close(handle_); }

  void run(const char* sql) {
    EXPECT_EQ(sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr), SQLITE_OK) << sql;
  }

 private:
  sqlite3* handle_ = nullptr;
};

TEST(Durability, AWriterNoticesAnotherProgramThatLocksOrChangesItsFile) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  Collection collection(file.path(), usual());
  Intruder intruder(file);
  intruder.run("CREATE TEMP TABLE earlier AS SELECT * FROM header; BEGIN IMMEDIATE");
  EXPECT_ERROR(collection.add({"a"}, row.view()), .code = ErrorCode::kBusy,
               .says = {"another program"});
  intruder.run("COMMIT");
  collection.add({"a"}, row.view());

  intruder.run("INSERT OR REPLACE INTO header SELECT * FROM earlier");
  EXPECT_ERROR(collection.add({"b"}, row.view()), .code = ErrorCode::kStorageError,
               .says = {"changed by another program"});
  EXPECT_EQ(collection.size(), 1U);
}

TEST(Durability, AFileWhoseLogCannotBeRetiredIsNotReplaced) {
  const TemporaryFile file;
  const Collection empty(usual());
  Collection(file.path(), usual()).add({"a"}, Vectors(1, 2, 1).view());
  {
    Intruder intruder(file);
    intruder.run("PRAGMA journal_mode = WAL; SELECT * FROM header");
    EXPECT_ERROR(empty.backup(file.path(), {.timeout = Timeout(0.5)}), .code = ErrorCode::kTimeout);
  }
  std::filesystem::create_directories(file.path("-shm") / "folder");
  EXPECT_ERROR(empty.backup(file.path()), .code = ErrorCode::kStorageError,
               .says = {"cannot remove", "-shm"});
  std::filesystem::remove_all(file.path("-shm"));
  EXPECT_EQ(Collection::check(file.path()), 1U);
}

TEST(Durability, AWriteForWhichSqliteHasNoMemoryChangesNothing) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  Collection collection(file.path(), usual());
  sqlite3_hard_heap_limit64(1);
  EXPECT_ERROR(collection.add({"a"}, row.view()), .code = ErrorCode::kOutOfMemory);
  sqlite3_hard_heap_limit64(0);
  sqlite3_soft_heap_limit64(0);
  collection.add({"b"}, row.view());
  EXPECT_EQ(Collection::check(file.path()), 1U);
}

TEST(Durability, ALackOfMemoryForAGraphIsNotTakenForDamage) {
  const TemporaryFile file;
  Corpus(Random(1).vectors(20, 2).view(), {.index = Index::kHnsw, .device = "cpu"})
      .save(file.path());
  const auto load = [](const store::Tables& tables) {
    static_cast<void>(tables.read_graph([](store::Tables::Bytes) -> std::span<std::byte> {
      fail(ErrorCode::kOutOfMemory, "no room");
    }));
  };
  Cancellation never;
  EXPECT_ERROR(store::read_database(file.path(), never, load), .code = ErrorCode::kOutOfMemory);
}

}  // namespace
}  // namespace nearfield::test
