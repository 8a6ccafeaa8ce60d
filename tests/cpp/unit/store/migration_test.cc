// The first write to a file of an old format, with crashes, failures and old releases about.
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/errors.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// Another program's connection to a file of an old format.
class SqliteClient {
 public:
  explicit SqliteClient(const TemporaryFile& file) { sqlite3_open(file.path().c_str(), &handle_); }
  SqliteClient(const SqliteClient&) = delete;
  SqliteClient& operator=(const SqliteClient&) = delete;
  ~SqliteClient() { sqlite3_close(handle_); }

  void run(const char* sql) {
    EXPECT_EQ(sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr), SQLITE_OK) << sql;
  }

 private:
  sqlite3* handle_ = nullptr;
};

bool has_old_format(const TemporaryFile& file) { return file.read().starts_with("SQLite"); }

/// The stored file of format 1, and a write to it.
struct Migration {
  /// With `has_log`, the file is as a killed writer left it, and makes no sense without its log.
  explicit Migration(bool has_log = false) {
    const TemporaryFile file;
    std::filesystem::copy_file(NEARFIELD_TEST_DATA "/format-1.nf", file.path());
    before = after = contents_of(open_reader(file.path()));
    after.emplace_back("new", std::vector<float>(3, 1), "{}");
    SqliteClient client(file);
    if (has_log) {
      client.run(
          "CREATE TEMP TABLE saved AS SELECT * FROM header; DELETE FROM header;"
          "PRAGMA journal_mode = WAL; INSERT INTO header SELECT * FROM saved");
    }
    start = FaultyDisk(file.folder()).after_kill();
  }

  static void write(Collection& collection, const CallOptions& options = {}) {
    collection.upsert({"new"}, Vectors(1, 3, 1).view(), {}, {.call = options});
  }

  /// Expects that an image has the old records or the new, and that the write can be made again.
  void expect_whole(const Image& image, bool is_acknowledged) const {
    const TemporaryFile file;
    unpack(image, file);
    const Contents found = contents_of(open_reader(file.path()));
    EXPECT_TRUE(found == after || (found == before && !is_acknowledged));
    Collection writer = open_writer(file.path());
    write(writer);
    writer.close();
    EXPECT_EQ(contents_of(open_reader(file.path())), after);
    EXPECT_EQ(Collection::check(file.path()), after.size());
    EXPECT_FALSE(has_old_format(file));
    // The old formats' lock is an empty file that does no harm.
    std::filesystem::remove(file.path("-lock"));
    EXPECT_TRUE(file.is_alone());
  }

  Image start;
  Contents before;
  Contents after;
};

TEST_F(Durability, OnlyAWriteMigratesAndOpenCollectionsFollowIt) {
  const Migration migration;
  const TemporaryFile file;
  unpack(migration.start, file);
  const std::string old = file.read();
  open_writer(file.path()).close();
  Collection first = open_writer(file.path());
  Collection second = open_writer(file.path());
  Collection reader = open_reader(file.path());
  const Collection follower(file.path(), following("cpu"));
  EXPECT_EQ(migration.before.size(), 54U);
  EXPECT_EQ(contents_of(first), migration.before);
  EXPECT_TRUE(file.read() == old);

  Migration::write(first);
  EXPECT_FALSE(has_old_format(file));
  EXPECT_EQ(contents_of(follower), migration.after);
  EXPECT_EQ(contents_of(reader), migration.before);
  EXPECT_TRUE(reader.refresh());
  EXPECT_EQ(contents_of(reader), migration.after);
  EXPECT_EQ(second.remove({.ids = Strings{"new"}}), 1U);
  EXPECT_EQ(contents_of(first), migration.before);
  EXPECT_TRUE(file.is_alone());
}

TEST_F(Durability, ACrashAtAnyStepOfAMigrationLosesNothing) {
  for (const bool has_log : {false, true}) {
    SCOPED_TRACE(has_log);
    const Migration migration(has_log);
    const TemporaryFile file;
    unpack(migration.start, file);
    FaultyDisk disk(file.folder());
    Random random(10);
    std::set<Image> images;
    disk.before_change = [&](const auto& /*change*/) {
      const std::vector<Image> more = disk.after_crashes(random);
      images.insert(more.begin(), more.end());
      return Outcome::kSucceeds;
    };
    Collection collection = open_writer(file.path());
    Migration::write(collection);
    disk.before_change = nullptr;
    for (const Image& image : disk.after_crashes(random)) {
      migration.expect_whole(image, true);
    }
    EXPECT_GT(images.size(), 10U);
    for (const Image& image : images) {
      migration.expect_whole(image, false);
      ASSERT_FALSE(HasFailure());
    }
  }
}

/// Returns whether the migration has that many changes.
bool migrates_despite_failures(const Migration& migration, std::size_t first, bool lasts) {
  const TemporaryFile file;
  unpack(migration.start, file);
  FaultyDisk disk(file.folder());
  Collection collection = open_writer(file.path());
  std::set<ChangeKind> failed;
  std::size_t changes = 0;
  disk.before_change = [&](const platform::FileChange& change) {
    if (changes++ != first && (failed.empty() || !lasts)) {
      return Outcome::kSucceeds;
    }
    failed.insert(change.kind);
    return Outcome::kFails;
  };
  const bool threw =
      throws([&] { Migration::write(collection); }, {.code = ErrorCode::kStorageError});
  disk.before_change = nullptr;
  const Contents found = contents_of(collection);
  EXPECT_TRUE(found == (threw ? migration.before : migration.after) ||
              (found == migration.after && failed.contains(ChangeKind::kSyncFolder)));
  EXPECT_EQ(contents_of(open_reader(file.path())), found);
  migration.expect_whole(disk.after_kill(), !threw);

  Migration::write(collection);
  Random random(first);
  const std::vector<Image> images = disk.after_crashes(random);
  for (const Image& image : std::set(images.begin(), images.end())) {
    migration.expect_whole(image, true);
  }
  return !failed.empty();
}

TEST_F(Durability, AFailureAtAnyStepOfAMigrationLosesNothing) {
  for (const bool has_log : {false, true}) {
    const Migration migration(has_log);
    for (const bool lasts : {false, true}) {
      std::size_t first = 0;
      for (; migrates_despite_failures(migration, first, lasts); ++first) {
        ASSERT_FALSE(HasFailure())
            << "from change " << first << ", log " << has_log << ", lasting " << lasts;
      }
      EXPECT_GT(first, 4U);
    }
  }
}

TEST_F(Durability, AFileIsNotMigratedWhileAnOldReleaseWritesIt) {
  const Migration migration;
  const TemporaryFile file;
  unpack(migration.start, file);
  Collection collection = open_writer(file.path());
  {
    const platform::File lock = platform::File::create(file.path("-lock"), false).value();
    ASSERT_TRUE(lock.try_lock_whole());
    EXPECT_ERROR(Migration::write(collection, {.timeout = Timeout(0.2)}), .code = ErrorCode::kBusy);
    EXPECT_TRUE(has_old_format(file));
  }
  Migration::write(collection);
  EXPECT_EQ(contents_of(open_reader(file.path())), migration.after);
}

TEST_F(Durability, AFileWhoseLogCannotBeRetiredIsNotReplaced) {
  const Migration migration(true);
  const TemporaryFile file;
  unpack(migration.start, file);
  Collection collection = open_writer(file.path());
  {
    SqliteClient client(file);
    client.run("SELECT * FROM header");
    EXPECT_ERROR(Migration::write(collection, {.timeout = Timeout(0.2)}),
                 .code = ErrorCode::kTimeout);
  }
  EXPECT_TRUE(has_old_format(file));
  EXPECT_EQ(contents_of(open_reader(file.path())), migration.before);
}

TEST_F(Durability, ALackOfMemoryInSqliteIsNotTakenForDamage) {
  const TemporaryFile file;
  unpack(Migration().start, file);
  sqlite3_hard_heap_limit64(1);
  EXPECT_ERROR(open_reader(file.path()), .code = ErrorCode::kOutOfMemory);
  sqlite3_hard_heap_limit64(0);
  sqlite3_soft_heap_limit64(0);
  EXPECT_EQ(Collection::check(file.path()), 54U);
}

}  // namespace
}  // namespace nearfield::test
