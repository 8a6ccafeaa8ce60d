// The platform layer. These tests also run under Wine: see tests/portability/windows.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/platform/file.h"
#include "base/platform/host.h"
#include "base/platform/library.h"
#include "base/platform/mapping.h"
#include "base/platform/memory.h"
#include "base/platform/process.h"
#include "support/errors.h"
#include "support/temporary.h"

#if defined(_WIN32)
#include <aclapi.h>
#include <fcntl.h>
#include <io.h>
#include <sddl.h>
#else
#include <sys/stat.h>
#include <unistd.h>

#include "support/child.h"
#endif

namespace nearfield::platform {
namespace {

namespace fs = std::filesystem;

class Platform : public ::testing::Test {
 protected:
  using enum File::Access;
  using enum LockMode;

  static constexpr std::uint64_t kByte = std::uint64_t{1} << 62;

  void TearDown() override { observe_file_changes(nullptr); }

  [[nodiscard]] fs::path path(const std::string& suffix = "") const {
    return temporary_.path(suffix);
  }
  [[nodiscard]] fs::path folder() const { return path().parent_path(); }
  [[nodiscard]] File open(File::Access access) const { return File::open(path(), access).value(); }

  File create(std::string_view text, const std::string& suffix = "") {
    File file = File::create(path(suffix), false).value();
    write(file, 0, text);
    return file;
  }

  static void write(const File& file, std::uint64_t offset, std::string_view text) {
    file.write(offset, std::as_bytes(std::span(text)));
  }

  static std::string read(const File& file, std::uint64_t offset = 0, std::size_t most = 100) {
    std::string text(most, '?');
    text.resize(file.read(offset, std::as_writable_bytes(std::span(text))));
    return text;
  }

  static std::error_code cause_of(const std::function<void()>& call) {
    try {
      call();
    } catch (const FileError& error) {
      return error.cause();
    }
    return {};
  }

 private:
  test::TemporaryFile temporary_;
};

TEST_F(Platform, ReadsAndWritesAtOffsets) {
  const File file = create("hello");
  write(file, 7, "world");
  file.sync();
  EXPECT_EQ(file.size(), 12U);
  EXPECT_EQ(read(open(kRead)), std::string("hello\0\0world", 12));
  EXPECT_EQ(read(file, 1, 3), "ell");
  EXPECT_EQ(read(file, 12), "");
  EXPECT_EQ(read(file, 1000), "");

  file.truncate(2);
  file.truncate(3);
  EXPECT_EQ(read(file), std::string("he\0", 3));
}

TEST_F(Platform, OffsetsGoBeyondFourGibibytes) {
  constexpr std::uint64_t kFar = std::uint64_t{1} << 32;
  const File file = create("near");
  EXPECT_EQ(read(file, kFar), "");
  EXPECT_TRUE(file.try_lock(kByte + kFar, kExclusive));
  EXPECT_FALSE(open(kRead).is_locked(kByte));
}

std::string_view start_of(const Mapping& mapping, std::size_t size) {
  return {reinterpret_cast<const char*>(mapping.bytes.data()),
          std::min(size, mapping.bytes.size())};
}

TEST_F(Platform, MapsFromAnyOffset) {
  const File file = create("");
  for (const std::uint64_t offset : {0, 4'095, 8'192, 65'535, 200'001}) {
    write(file, offset, "abc");
    const Mapping mapping = map_file(path(), file.id(), offset, 3);
    advise_random_access(mapping.bytes.first(3));
    EXPECT_EQ(start_of(mapping, 3), "abc") << offset;
  }
}

TEST_F(Platform, MapsOnlyTheFileThatItIsAskedFor) {
  const File file = create("old");
  const File other = create("new", "-other");
  EXPECT_TRUE(map_file(path(), other.id(), 0, 3).bytes.empty());
  EXPECT_TRUE(map_file(path("-missing"), file.id(), 0, 3).bytes.empty());
}

TEST_F(Platform, AMappingOutlivesItsFileAndKeepsNoLock) {
  Mapping mapping;
  {
    const File file = create("old");
    ASSERT_TRUE(file.try_lock(kByte, kExclusive));
    mapping = map_file(path(), file.id(), 0, 3);
  }
  const File next = open(kWrite);
  EXPECT_TRUE(next.try_lock(kByte, kExclusive));
  create("new", "-new");
  replace(path("-new"), path());
  EXPECT_EQ(start_of(mapping, 3), "old");
  EXPECT_EQ(read(open(kRead)), "new");
}

TEST_F(Platform, AMappedFileMayGrowAndLoseWhatIsBeyondTheMapping) {
  const File file = create("abc");
  const Mapping mapping = map_file(path(), file.id(), 0, 3);
  write(file, 100'000, "tail");
#if !defined(_WIN32)  // Wine truncates no file that is mapped anywhere.
  file.truncate(3);
  EXPECT_EQ(file.size(), 3U);
#endif
  EXPECT_EQ(start_of(mapping, 3), "abc");
}

TEST_F(Platform, ReservingSpaceChangesNeitherSizeNorBytes) {
  const File file = create("abc");
  file.reserve(0, 1 << 20);
  file.reserve(3, 1 << 20);
  EXPECT_EQ(file.size(), 3U);
  EXPECT_EQ(read(file), "abc");
#if defined(__linux__)
  const auto taken_bytes = [&] {
    struct stat status{};
    EXPECT_EQ(stat(path().c_str(), &status), 0);
    return status.st_blocks * 512;
  };
  if (taken_bytes() < 1 << 20) {
    GTEST_SKIP() << "this file system reserves no space";
  }
  file.truncate(3);
  EXPECT_LT(taken_bytes(), 1 << 20);
#endif
}

TEST_F(Platform, ThreadsShareAFile) {
  const File file = create("");
  std::vector<std::thread> threads;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([&file, letter] {
      const std::string text(8, letter);
      for (std::uint64_t offset = (letter - 'a') * 8; offset < 3200; offset += 32) {
        write(file, offset, text);
        EXPECT_EQ(read(file, offset, 8), text);
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_EQ(read(file, 3168), "aaaaaaaabbbbbbbbccccccccdddddddd");
}

TEST_F(Platform, OpensOnlyWhatExistsAndCreatesOnlyWhatDoesNot) {
  EXPECT_FALSE(File::open(path(), kRead));
  EXPECT_FALSE(File::open(path() / "below", kWrite));
  EXPECT_FALSE(id_of(path()));

  const FileId id = create("kept").id();
  EXPECT_FALSE(File::create(path(), false));
  EXPECT_FALSE(File::create(folder(), false));
  EXPECT_EQ(read(open(kRead)), "kept");
  EXPECT_EQ(id_of(path()), id);
  EXPECT_NE(create("", "-other").id(), id);

  platform::remove(path());
  platform::remove(path());
  EXPECT_FALSE(id_of(path()));
}

TEST_F(Platform, NamesMayBeInAnyScript) {
  const fs::path name = folder() / u8"векторы-向量";
  create("text");
  replace(path(), name);
  EXPECT_EQ(read(File::open(name, kRead).value()), "text");
}

TEST_F(Platform, ErrorsNameTheActionTheFileAndTheCause) {
  create("text");
  File file = open(kRead);
  file.set_name("shown");
  EXPECT_ERROR(write(file, 0, "x"), .code = ErrorCode::kStorageError,
               .says = {"cannot write \"shown\": "});
  EXPECT_ERROR(file.truncate(0), .code = ErrorCode::kStorageError, .says = {"cannot truncate"});
  EXPECT_EQ(read(file), "text");
  for (const File::Access access : {kRead, kWrite}) {
    EXPECT_ERROR(File::open(folder(), access), .code = ErrorCode::kStorageError,
                 .says = {"not a regular file"});
  }

  const fs::path nowhere = path("-missing") / "file";
  constexpr std::errc kMissing = std::errc::no_such_file_or_directory;
  EXPECT_EQ(cause_of([&] { static_cast<void>(File::create(nowhere, true)); }), kMissing);
  EXPECT_EQ(cause_of([&] { replace(nowhere, path()); }), kMissing);
  EXPECT_EQ(cause_of([&] { static_cast<void>(rename_if_absent(path(), nowhere)); }), kMissing);
  EXPECT_EQ(cause_of([&] { sync_folder(nowhere); }), kMissing);
}

TEST_F(Platform, APathDoesNotEndAtANul) {
  create("kept");
  const fs::path longer = path(std::string("\0more", 5));
  EXPECT_EQ(cause_of([&] { static_cast<void>(File::open(longer, kWrite)); }),
            std::errc::invalid_argument);
  platform::remove(longer);
  EXPECT_TRUE(id_of(path()));
}

TEST_F(Platform, AnExclusiveLockExcludesOtherOpensOfTheFile) {
  const File holder = create("text");
  const File writer = open(kWrite);
  const File reader = open(kRead);
  ASSERT_TRUE(holder.try_lock(kByte, kExclusive));
  EXPECT_TRUE(holder.try_lock(kByte, kExclusive));
  EXPECT_FALSE(holder.is_locked(kByte));
  EXPECT_TRUE(reader.is_locked(kByte));
  EXPECT_FALSE(reader.try_lock(kByte, kShared));
  writer.unlock(kByte);
  EXPECT_FALSE(writer.try_lock(kByte, kExclusive));
  EXPECT_TRUE(writer.try_lock(kByte + 1, kExclusive));
  EXPECT_EQ(read(reader), "text");

  holder.unlock(kByte);
  EXPECT_FALSE(reader.is_locked(kByte));
  EXPECT_TRUE(writer.try_lock(kByte, kExclusive));
}

TEST_F(Platform, SharedLocksExcludeOnlyAnExclusiveOne) {
  const File writer = create("");
  const File first = open(kRead);
  const File second = open(kWrite);
  ASSERT_TRUE(first.try_lock(kByte, kShared));
  ASSERT_TRUE(second.try_lock(kByte, kShared));
  EXPECT_FALSE(writer.is_locked(kByte));
  first.unlock(kByte);
  EXPECT_FALSE(writer.try_lock(kByte, kExclusive));
  second.unlock(kByte);
  EXPECT_TRUE(writer.try_lock(kByte, kExclusive));
}

TEST_F(Platform, ALockLastsUntilItsOwnFileCloses) {
  File holder = create("");
  ASSERT_TRUE(holder.try_lock(kByte, kExclusive));
  static_cast<void>(open(kWrite));
  EXPECT_TRUE(open(kRead).is_locked(kByte));

  std::optional<File> moved = std::move(holder);
  EXPECT_TRUE(open(kRead).is_locked(kByte));
  moved.reset();
  EXPECT_FALSE(open(kRead).is_locked(kByte));
}

TEST_F(Platform, ReplacesAFileWhileBothAreOpen) {
  const File old = create("old");
  const File fresh = create("new", "-fresh");
  ASSERT_TRUE(old.try_lock(kByte, kExclusive));
  ASSERT_TRUE(fresh.try_lock(kByte + 1, kExclusive));
  replace(path("-fresh"), path());
  sync_folder(folder());

  EXPECT_EQ(id_of(path()), fresh.id());
  EXPECT_FALSE(id_of(path("-fresh")));
  EXPECT_EQ(read(old), "old");
  write(fresh, 3, "er");
  const File reopened = open(kRead);
  EXPECT_EQ(read(reopened), "newer");
  EXPECT_FALSE(reopened.is_locked(kByte));
  EXPECT_TRUE(reopened.is_locked(kByte + 1));
}

TEST_F(Platform, ReplacesAClosedFile) {
  create("old");
  const File fresh = create("new", "-fresh");
  replace(path("-fresh"), path());
  EXPECT_EQ(read(open(kRead)), "new");
}

TEST_F(Platform, OneOfRacingRenamesTakesAFreeName) {
  std::atomic<int> winners = 0;
  std::vector<std::thread> threads;
  for (const char* suffix : {"-a", "-b", "-c", "-d"}) {
    threads.emplace_back([&, suffix] {
      const File file = create(suffix, suffix);
      const bool has_won = rename_if_absent(path(suffix), path());
      winners += has_won ? 1 : 0;
      EXPECT_EQ(id_of(path()) == file.id(), has_won);
      EXPECT_EQ(id_of(path(suffix)).has_value(), !has_won);
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  EXPECT_EQ(winners, 1);
}

TEST_F(Platform, AnObserverSeesEachChange) {
  using Kind = FileChange::Kind;
  std::vector<FileChange> changes;
  std::vector<Kind> kinds;
  observe_file_changes([&](const FileChange& change) {
    changes.push_back(change);
    kinds.push_back(change.kind);
  });
  const File file = create("text", "-fresh");
  file.truncate(2);
  file.sync();
  replace(path("-fresh"), path());
  sync_folder(folder());
  platform::remove(path());
  observe_file_changes(nullptr);
  file.sync();

  ASSERT_EQ(kinds, (std::vector{Kind::kCreate, Kind::kWrite, Kind::kTruncate, Kind::kSync,
                                Kind::kRename, Kind::kSyncFolder, Kind::kRemove}));
  for (std::size_t change = 1; change <= 4; ++change) {
    EXPECT_EQ(changes[change].file, file.id());
    EXPECT_EQ(changes[change].path, path("-fresh"));
  }
  EXPECT_EQ(changes[1].bytes.size(), 4U);
  EXPECT_EQ(changes[2].offset, 2U);
  EXPECT_EQ(changes[4].target, path());
}

TEST_F(Platform, AnObserverThatThrowsPreventsTheChange) {
  const File file = create("text");
  const std::error_code full = std::make_error_code(std::errc::no_space_on_device);
  observe_file_changes(
      [&](const FileChange& change) { throw FileError("write", change.path, full); });
  EXPECT_EQ(cause_of([&] { write(file, 0, "lost"); }), full);
  EXPECT_EQ(cause_of([&] { file.truncate(0); }), full);
  EXPECT_EQ(cause_of([&] { replace(path(), path("-moved")); }), full);
  platform::remove(path());
  EXPECT_EQ(read(open(kRead)), "text");
}

TEST_F(Platform, AllocatesAlignedMemory) {
  constexpr std::size_t kSize = std::size_t{2} << 20;
  void* memory = allocate_aligned(kSize, kSize);
  ASSERT_NE(memory, nullptr);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % kSize, 0U);
  advise_huge_pages(memory, kSize);
  std::memset(memory, 1, kSize);
  free_aligned(memory);
}

TEST_F(Platform, DescribesTheHost) {
  EXPECT_GE(allowed_cores(), 1U);
  EXPECT_LE(allowed_cores(), std::thread::hardware_concurrency());
  EXPECT_NE(processor_architecture().value_or(""), "");
#if !defined(__APPLE__)
  EXPECT_GT(total_host_memory().value(), std::size_t{64} << 20);
  EXPECT_LE(available_host_memory().value(), total_host_memory().value());
#endif
}

TEST_F(Platform, LoadsSymbols) {
#if defined(_WIN32)
  const char* const library = "msvcrt.dll";
#elif defined(__APPLE__)
  const char* const library = "libSystem.dylib";
#else
  const char* const library = "libc.so.6";
#endif
  const auto length =
      reinterpret_cast<std::size_t (*)(const char*)>(load_symbol(library, "strlen"));
  ASSERT_NE(length, nullptr);
  EXPECT_EQ(length("four"), 4U);
  EXPECT_EQ(load_symbol(library, "nearfield_missing"), nullptr);
  EXPECT_EQ(load_symbol("nearfield_missing", "strlen"), nullptr);
}

TEST_F(Platform, WritesBytesToAPipeUnchanged) {
  std::array<int, 2> ends{};
#if defined(_WIN32)
  ASSERT_EQ(_pipe(ends.data(), 512, _O_BINARY), 0);
#else
  ASSERT_EQ(pipe(ends.data()), 0);
#endif
  const std::string sent("\n\0\r", 3);
  write_to_pipe(ends[1], std::as_bytes(std::span(sent)));
  std::string received(8, '?');
  received.resize(::read(ends[0], received.data(), 8));
  EXPECT_EQ(received, sent);
  close(ends[0]);
  close(ends[1]);
}

#if defined(_WIN32)

/// Whether a file's ACL has an entry for everyone. Wine's default ACL has.
bool is_open_to_everyone(const fs::path& path) {
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  char* text = nullptr;
  GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                        nullptr, nullptr, &descriptor);
  ConvertSecurityDescriptorToStringSecurityDescriptorA(descriptor, SDDL_REVISION_1,
                                                       DACL_SECURITY_INFORMATION, &text, nullptr);
  const bool has_entry = std::string(text).find(";WD)") != std::string::npos;
  LocalFree(text);
  LocalFree(descriptor);
  return has_entry;
}

TEST_F(Platform, CopiesAnAclWithinALimit) {
  const File usual = create("", "-usual");
  const File secret = File::create(path("-secret"), true).value();
  const File file = File::create(path(), true).value();
  ASSERT_TRUE(is_open_to_everyone(path("-usual")));
  EXPECT_FALSE(is_open_to_everyone(path()));
  file.copy_permissions(usual);
  EXPECT_TRUE(is_open_to_everyone(path()));
  file.copy_permissions(usual, &secret);
  EXPECT_FALSE(is_open_to_everyone(path()));
  file.copy_permissions(usual, &usual);
  EXPECT_TRUE(is_open_to_everyone(path()));
  file.copy_permissions(secret);
  EXPECT_FALSE(is_open_to_everyone(path()));
}

TEST_F(Platform, RefusesADevice) {
  EXPECT_ERROR(File::open("NUL", kRead), .code = ErrorCode::kStorageError,
               .says = {"not a regular file"});
}

#else

struct stat stat_of_path(const fs::path& path) {
  struct stat status{};
  EXPECT_EQ(stat(path.c_str(), &status), 0);
  return status;
}

unsigned mode_of_path(const fs::path& path) { return stat_of_path(path).st_mode & 07777; }

TEST_F(Platform, ANewFileIsPrivateOrFollowsTheUmask) {
  const mode_t before = umask(027);
  create("");
  EXPECT_TRUE(File::create(path("-private"), true));
  umask(before);
  EXPECT_EQ(mode_of_path(path()), 0640U);
  EXPECT_EQ(mode_of_path(path("-private")), 0600U);
}

TEST_F(Platform, CopiesAModeWithinALimit) {
  const File model = create("", "-model");
  const File limit = create("", "-limit");
  const File file = File::create(path(), true).value();
  fs::permissions(path("-model"), fs::perms{0664});
  fs::permissions(path("-limit"), fs::perms{0750});
  file.copy_permissions(model);
  EXPECT_EQ(mode_of_path(path()), 0664U);
  file.copy_permissions(model, &limit);
  EXPECT_EQ(mode_of_path(path()), 0640U);
}

TEST_F(Platform, KeepsOwnerAndGroupOrElseTakesTheGroupsPrivileges) {
  constexpr unsigned kOwner = 1234;
  constexpr unsigned kStranger = 4321;
  const File model = create("", "-model");
  if (chown(path("-model").c_str(), kOwner, kOwner) != 0) {
    GTEST_SKIP() << "only root can make files for other users";
  }
  fs::permissions(path("-model"), fs::perms{0664});
  create("").copy_permissions(model);
  EXPECT_EQ(stat_of_path(path()).st_uid, kOwner);
  EXPECT_EQ(stat_of_path(path()).st_gid, kOwner);
  EXPECT_EQ(mode_of_path(path()), 0664U);

  const File strangers = create("", "-stranger");
  ASSERT_EQ(chown(path("-stranger").c_str(), kStranger, kStranger), 0);
  EXPECT_TRUE(test::holds_in_child([&] {
    const bool is_stranger = setgid(kStranger) == 0 && setuid(kStranger) == 0;
    strangers.copy_permissions(model);
    return is_stranger;
  }));
  EXPECT_EQ(mode_of_path(path("-stranger")), 0644U);
}

TEST_F(Platform, RefusesAPipeWithoutBlocking) {
  ASSERT_EQ(mkfifo(path().c_str(), 0600), 0);
  EXPECT_ERROR(open(kRead), .code = ErrorCode::kStorageError, .says = {"not a regular file"});
}

TEST_F(Platform, AnIdFollowsLinks) {
  const File file = create("");
  fs::create_symlink(path(), path("-link"));
  EXPECT_EQ(id_of(path("-link")), file.id());
}

TEST_F(Platform, OneOpenFileHoldsTheWholeFileLock) {
  std::optional<File> holder = create("");
  EXPECT_TRUE(holder->try_lock_whole());
  EXPECT_FALSE(open(kRead).try_lock_whole());
  holder.reset();
  EXPECT_TRUE(open(kRead).try_lock_whole());
}

TEST_F(Platform, AFileNeverTakesTheNumberOfAClosedStreamAfterFork) {
  EXPECT_TRUE(test::holds_in_child([&] {
    close(STDOUT_FILENO);
    const File file = create("text");
    return ::write(STDOUT_FILENO, "lost", 4) < 0 && read(file) == "text";
  }));
}

TEST_F(Platform, AForkedChildCannotUseOrReleaseItsParentsFile) {
  std::optional<File> file = create("text");
  file->close_on_fork();
  ASSERT_TRUE(file->try_lock(kByte, kExclusive));
  const std::uint64_t parent = process_id();
  EXPECT_TRUE(test::holds_in_child([&] {
    const File own = open(kWrite);  // Takes the number of the descriptor that was closed.
    const std::error_code cause = cause_of([&] { write(*file, 0, "lost"); });
    file->unlock(kByte);
    file.reset();
    return cause == std::errc::bad_file_descriptor && own.is_locked(kByte) &&
           process_id() != parent;
  }));
  EXPECT_TRUE(open(kRead).is_locked(kByte));
  EXPECT_EQ(read(*file), "text");
}

TEST_F(Platform, AForkedChildDoesNotKeepADeadParentsLock) {
  create("");
  std::array<int, 2> keep_alive{};
  ASSERT_EQ(pipe(keep_alive.data()), 0);
  EXPECT_TRUE(test::holds_in_child([&] {
    const File file = open(kWrite);
    file.close_on_fork();
    std::array<int, 2> started{};
    if (!file.try_lock(kByte, kExclusive) || pipe(started.data()) != 0) {
      return false;
    }
    const pid_t grandchild = fork();
    close(started[1]);
    close(keep_alive[1]);
    // Each read waits until the pipe's last writer has closed it. Neither process closes the file.
    char byte = 0;
    const int awaited = grandchild == 0 ? keep_alive[0] : started[0];
    _exit(grandchild >= 0 && ::read(awaited, &byte, 1) == 0 ? 0 : 1);
  }));
  EXPECT_FALSE(open(kRead).is_locked(kByte));
  close(keep_alive[0]);
  close(keep_alive[1]);
}

#endif

}  // namespace
}  // namespace nearfield::platform
