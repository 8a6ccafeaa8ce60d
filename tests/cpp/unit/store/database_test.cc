// The file alone, with texts for commits. These tests also run under Wine: see
// tests/portability/windows.
#include "store/database.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <system_error>

#include "base/scope_exit.h"
#include "store/saving.h"
#include "support/errors.h"
#include "support/temporary.h"

namespace nearfield::store {
namespace {

using Role = Database::Role;

Writing writing_of(const std::string& text) {
  return
      [=](FrameWriter& frames) { frames.add(FrameType::kRecords, std::as_bytes(std::span(text))); };
}

/// One user of a file, whose state is the texts of all commits, joined.
struct FileUser {
  FileUser(const test::TemporaryFile& file, Role role, bool maps = false)
      : database(file.path(), role, maps) {
    catch_up();
  }

  const std::string& catch_up() {
    database.catch_up(never, load);
    return text;
  }
  [[nodiscard]] bool try_lock() { return database.try_lock(never, load); }
  void append(const std::string& more) { database.append(never, writing_of(more)); }

  void commit(const std::string& more) {
    ASSERT_TRUE(try_lock());
    const ScopeExit unlock([&] { database.unlock(); });
    append(more);
    database.sync();
    text += more;
  }

  Cancellation never;
  Database database;
  std::string text;
  platform::Mapping mapping;  ///< Of the last load that could be mapped.
  Reading load = [this](const Changes& changes) {
    text.resize(changes.is_whole() ? 0 : text.size());
    Payload payload = changes.read(FrameType::kRecords);
    std::string more(payload.size(), '\0');
    if (payload.may_be_mapped()) {
      Payload again = changes.read(FrameType::kRecords);
      mapping = again.take_mapped(1, more.size());
    }
    payload.read(std::as_writable_bytes(std::span(more)));
    text += more;
  };
};

class DatabaseFile : public ::testing::Test {
 protected:
  DatabaseFile() { save(Saving::kCreate, "a"); }

  void save(Saving saving, const std::string& text) {
    save_file(file_.path(), saving, nullptr, never_,
              [&](store::Draft& draft) { draft.append(never_, writing_of(text)); });
  }
  [[nodiscard]] std::string stored() const { return FileUser(file_, Role::kReader).text; }

  Cancellation never_;
  test::TemporaryFile file_;
};

TEST_F(DatabaseFile, WritersTakeTurnsAndOthersSeeOnlySyncedCommits) {
  FileUser first(file_, Role::kWriter);
  FileUser second(file_, Role::kWriter);
  ASSERT_TRUE(first.try_lock());
  first.append("b");
  first.append("c");
  EXPECT_FALSE(second.try_lock());
  EXPECT_FALSE(second.try_lock());
  EXPECT_EQ(stored(), "a");
  first.database.sync();
  EXPECT_EQ(stored(), "abc");
  first.database.unlock();
  EXPECT_FALSE(first.try_lock()) << "it overtook a writer that was waiting";
  second.commit("d");
  EXPECT_EQ(second.text, "abcd");
  EXPECT_TRUE(first.try_lock());
}

TEST_F(DatabaseFile, AWriterExcludesAnExclusiveOneAndASaveButNoRestore) {
  FileUser writer(file_, Role::kWriter);
  EXPECT_ERROR(FileUser(file_, Role::kExclusiveWriter), .code = ErrorCode::kBusy);
  EXPECT_ERROR(save(Saving::kSave, "b"), .code = ErrorCode::kBusy);
  save(Saving::kRestore, "c");
  writer.commit("d");
  EXPECT_EQ(stored(), "cd");
}

TEST_F(DatabaseFile, OthersFollowAReplacementEvenIfTheyMapTheOldFile) {
  const std::string large(100'000, 'x');
  FileUser first(file_, Role::kWriter);
  FileUser second(file_, Role::kWriter);
  FileUser reader(file_, Role::kReader, /*maps=*/true);
  first.commit(large);
  EXPECT_EQ(reader.catch_up(), "a" + large);
  const platform::Mapping old = reader.mapping;
  ASSERT_EQ(old.bytes.size(), large.size());

  const auto draft = first.database.draft(never_, Draft::Author::kBackground);
  draft->append(never_, writing_of("b"));
  ASSERT_TRUE(first.try_lock());
  first.database.replace(*draft, never_);
  first.database.sync_name();
  EXPECT_FALSE(second.try_lock());
  first.database.unlock();
  second.commit("c");
  EXPECT_EQ(reader.catch_up(), "bc");
  EXPECT_EQ(old.bytes.back(), std::byte{'x'});
  EXPECT_TRUE(file_.is_alone());
}

#if !defined(_WIN32)  // Wine keeps a removed file's name until it is closed.
TEST_F(DatabaseFile, AnUnfinishedDraftThatHasTakenTheNameOfAnotherIsNotPutInPlace) {
  FileUser writer(file_, Role::kWriter);
  const auto draft = writer.database.draft(never_, Draft::Author::kBackground);
  draft->append(never_, writing_of("b"));
  platform::remove(draft->replacement().draft_path());
  const auto unfinished = writer.database.draft(never_, Draft::Author::kBackground);
  ASSERT_TRUE(writer.try_lock());
  EXPECT_ERROR(writer.database.replace(*draft, never_), .code = ErrorCode::kStorageError);
  EXPECT_EQ(stored(), "a");
}
#endif

TEST_F(DatabaseFile, ACommitThatWasLeftUnsyncedIsKeptIfWholeAndRemovedIfTorn) {
  for (const bool is_torn : {true, false}) {
    {
      FileUser crashed(file_, Role::kWriter);
      ASSERT_TRUE(crashed.try_lock());
      crashed.append("b");
      crashed.database.file()->truncate(crashed.database.bytes() - (is_torn ? 1 : 0));
    }
    FileUser(file_, Role::kWriter).commit("c");
    EXPECT_EQ(stored(), is_torn ? "ac" : "acbc");
  }
}

TEST_F(DatabaseFile, SmallCommitsOfSeveralWritersOverwritePaddingAndSeldomGrowTheFile) {
  FileUser first(file_, Role::kWriter);
  FileUser second(file_, Role::kWriter);
  FileUser reader(file_, Role::kReader);
  std::set<std::uint64_t> sizes;
  for (std::size_t turn = 0; turn < 200; ++turn) {
    FileUser& writer = turn % 2 == 0 ? first : second;
    writer.commit(std::string(1'000, static_cast<char>(turn)));
    ASSERT_EQ(reader.catch_up(), writer.text);
    if (turn >= 100) {
      sizes.insert(writer.database.bytes());
    }
  }
  EXPECT_LE(sizes.size(), 3U);
  EXPECT_EQ(stored(), second.text);
}

TEST_F(DatabaseFile, AWriterAppendsNothingToAFileThatWasCutShortUnderIt) {
  FileUser writer(file_, Role::kWriter);
  writer.database.file()->truncate(writer.database.bytes() - 1);
  EXPECT_ERROR(writer.commit("b"), .code = ErrorCode::kStorageError, .says = {"cut short"});
}

TEST_F(DatabaseFile, OthersSkipACompactionAndReloadItLater) {
  const std::string large(kLargeCommitBytes, 'x');
  FileUser first(file_, Role::kWriter);
  FileUser second(file_, Role::kWriter);
  first.commit("b");
  const auto draft = first.database.draft(never_, Draft::Author::kBackground);
  draft->append(never_, writing_of(large));
  draft->list_dropped_rows({}, never_);
  ASSERT_TRUE(first.try_lock());
  first.database.replace(*draft, never_);
  first.database.unlock();
  first.commit("c");

  EXPECT_FALSE(second.try_lock());
  EXPECT_TRUE(second.database.awaits_reload());
  EXPECT_EQ(second.text, "abc");
  first.commit("d");  // The other writer has left the queue for the lock.
  EXPECT_EQ(second.catch_up(), "abcd");
  Database::Bookmark bookmark;
  EXPECT_TRUE(second.database.continue_reload(bookmark, never_, second.load));
  EXPECT_FALSE(second.database.continue_reload(bookmark, never_, second.load));
  second.database.finish_reload(bookmark);
  second.commit("e");
  EXPECT_EQ(second.text, large + "cde");
  EXPECT_EQ(stored(), second.text);
}

TEST_F(DatabaseFile, AFailedCommitIsTakenBackWhileAReaderMapsTheFile) {
#if defined(_WIN32)
  constexpr bool kMaps = false;  // Wine truncates no file that is mapped anywhere.
#else
  constexpr bool kMaps = true;
#endif
  const std::string large(100'000, 'x');
  FileUser writer(file_, Role::kWriter);
  FileUser reader(file_, Role::kReader, kMaps);
  writer.commit(large);
  reader.catch_up();
  const std::uint64_t bytes = writer.database.bytes();
  {
    platform::observe_file_changes([](const platform::FileChange& change) {
      if (change.kind == platform::FileChange::Kind::kSync) {
        throw platform::FileError("sync", change.path, make_error_code(std::errc::io_error));
      }
    });
    const ScopeExit mend([] { platform::observe_file_changes(nullptr); });
    EXPECT_ERROR(writer.commit("failed"), .code = ErrorCode::kStorageError);
  }
  EXPECT_EQ(writer.database.bytes(), bytes);
  writer.commit("b");
  EXPECT_EQ(reader.catch_up(), "a" + large + "b");
}

}  // namespace
}  // namespace nearfield::store
