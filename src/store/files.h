// Files whose every failure is a kStorageError that names them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "base/platform/file.h"

namespace nearfield::store {

/// The absolute path without symbolic links. Throws "cannot <verb> ..." if something other than a
/// regular file is there.
[[nodiscard]] std::filesystem::path resolve_path(const std::filesystem::path& path,
                                                 const char* verb);

/// Throws "cannot <verb> ..." if there is no such file.
[[nodiscard]] platform::File open_existing(const std::filesystem::path& path,
                                           platform::File::Access access, const char* verb);

/// A regular file, read through a buffer.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return file_.name(); }
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  [[nodiscard]] std::uint64_t remaining() const noexcept { return size_ - position_; }

  /// `position` is at most the size.
  void seek(std::uint64_t position);

  /// Throws if the file ends first.
  void read(std::span<std::byte> bytes);

  template <class T>
  [[nodiscard]] T read() {
    T value{};
    read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

 private:
  platform::File file_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
  std::vector<std::byte> buffer_;
  std::size_t used_ = 0;  ///< The buffer's bytes that are before the position.
};

/// A file that atomically takes the place of `path`. Until then it is a draft beside it, which
/// holds its own commit lock: so drafts of one path take turns, and one that a crash left can be
/// told.
class ReplacementFile {
 public:
  /// Background work has a draft of its own, so that no call waits for it.
  enum class Author : std::uint8_t { kCall, kBackground };

  /// The file keeps the permissions of what it replaces, and is no more open than `source`, if that
  /// is given. If `path` is a symbolic link, the link stays and its target is replaced.
  explicit ReplacementFile(const std::filesystem::path& path, Cancellation cancellation = {},
                           const platform::File* source = nullptr, Author author = Author::kCall);
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;
  /// Removes the draft, unless it was committed.
  ~ReplacementFile();

  /// Removes the drafts of the resolved `path` that no process is writing, if it can.
  static void remove_abandoned(const std::filesystem::path& path);

  /// Writes at the end, through a buffer.
  void write(std::span<const std::byte> bytes);
  template <class T>
  void write_value(const T& value) {
    write(std::as_bytes(std::span(&value, 1)));
  }
  /// Returns once the file is on the disk under its name.
  void commit();

  /// The rest are for writing the file directly, and committing it in steps.
  [[nodiscard]] platform::File& file() noexcept { return file_; }
  [[nodiscard]] const std::filesystem::path& draft_path() const noexcept { return draft_path_; }
  void sync();
  /// Renames a synced file, without syncing the folder. Unless it `may_replace`, returns false if
  /// the path exists.
  bool rename(bool may_replace);

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_path_;  ///< Empty once it is renamed.
  platform::File file_;
  std::vector<std::byte> buffer_;
  std::uint64_t flushed_ = 0;
};

}  // namespace nearfield::store
