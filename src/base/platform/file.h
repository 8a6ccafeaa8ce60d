// Files, their locks and their names, with the same behaviour on POSIX systems and on Windows.
// Every failure throws FileError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

#include "nearfield/error.h"

namespace nearfield::platform {

/// Identifies a file whatever its name. A file that is removed and closed may pass its id on.
struct FileId {
  std::uint64_t device;
  std::uint64_t number;

  friend bool operator==(const FileId&, const FileId&) = default;
};

enum class LockMode : std::uint8_t { kShared, kExclusive };

struct Mapping;

/// An open regular file. It has no position, so its const methods are thread-safe. Closing it
/// releases its locks, and programs that the process starts do not inherit it.
class File {
 public:
  /// kWrite allows reading too.
  enum class Access : std::uint8_t { kRead, kWrite };

  /// Returns nullopt if there is no such file. Refuses what is not a regular file, without blocking
  /// on a pipe.
  [[nodiscard]] static std::optional<File> open(const std::filesystem::path& path, Access access);

  /// Creates an empty file, open for writing. Returns nullopt if the path exists. Only its owner
  /// may read a private file; any other gets the usual mode under the umask.
  [[nodiscard]] static std::optional<File> create(const std::filesystem::path& path,
                                                  bool is_private);

  /// The name that messages use: the path given, until set_name.
  [[nodiscard]] const std::filesystem::path& name() const noexcept { return name_; }
  void set_name(std::filesystem::path name) { name_ = std::move(name); }

  [[nodiscard]] FileId id() const noexcept { return id_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Returns the number of bytes read, which is less than asked only at the end of the file.
  [[nodiscard]] std::size_t read(std::uint64_t offset, std::span<std::byte> bytes) const;

  /// Writes all the bytes, growing the file if needed. A failed write may have written some.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;

  /// Cuts the file to `size`, or extends it with zeros.
  void truncate(std::uint64_t size) const;

  /// Sets aside disk space for the `size` bytes from `offset` on, without changing the file's size.
  /// A truncation gives it back. Throws only for lack of space, and does nothing but on Linux.
  void reserve(std::uint64_t offset, std::uint64_t size) const;

  /// Lets the disk begin on bytes that were written, so that the next `sync` has less to wait for.
  /// That `sync` reports any failure. Does nothing but on Linux.
  void start_writeback(std::uint64_t offset, std::uint64_t size) const noexcept;

  /// Returns once the file's bytes and size would survive a power failure.
  void sync() const;

  /// Takes a lock on one byte, or returns false at once if another open file's lock conflicts.
  /// Locks belong to this open file, not to the process or the thread. A kRead file can take only
  /// shared ones. Taking a lock again changes nothing. Windows enforces locks on reads and writes,
  /// and cannot change a lock's mode: so lock only bytes beyond any data (and below 2^63), and
  /// unlock a byte before locking it in the other mode.
  [[nodiscard]] bool try_lock(std::uint64_t byte, LockMode mode) const;
  void unlock(std::uint64_t byte) const noexcept;

  /// Whether another open file holds an exclusive lock on the byte. Works on a kRead file. POSIX
  /// takes no lock to find out; Windows takes a shared one for a moment.
  [[nodiscard]] bool is_locked(std::uint64_t byte) const;

  /// Takes the lock that formats 1 and 2 take on PATH-lock (flock), until the file is closed.
  /// Always succeeds on Windows, where those formats were never written.
  [[nodiscard]] bool try_lock_whole() const;

  /// Gives this file the mode, the ACL, the group and, where permitted, the owner of `model`; with
  /// `limit`, no permission that `limit` lacks, but for the owner to read and write. If the group
  /// cannot be kept, the group gets no more than others have. The file becomes private if an ACL
  /// cannot be kept as it is, or if `limit` has another. Does nothing on a file system without
  /// permissions.
  void copy_permissions(const File& model, const File* limit = nullptr) const;

  /// Makes the file close in a forked child, which would otherwise keep its locks alive. In the
  /// child, destroying or unlocking the File is then harmless, and I/O on it throws.
  void close_on_fork() const;

 private:
  friend class FolderMark;
  friend Mapping map_file(const std::filesystem::path& path, FileId id, std::uint64_t offset,
                          std::size_t size);

  /// The system's descriptor or handle.
  struct Handle;
  struct Close {
    void operator()(Handle* handle) const noexcept;
  };

  /// Takes ownership of the handle, and refuses what is not a regular file.
  File(std::unique_ptr<Handle, Close> handle, std::filesystem::path name);

  std::unique_ptr<Handle, Close> handle_;
  std::filesystem::path name_;
  FileId id_{};
};

/// A shared lock on one byte of a folder, which outlasts the replacement of any file in it. It is
/// only a hint: where a folder cannot be locked, as on Windows, it does nothing. A forked child
/// closes it.
class FolderMark {
 public:
  FolderMark(const std::filesystem::path& folder, std::uint64_t byte);

  /// Whether any mark, in any process, is on that byte.
  [[nodiscard]] static bool exists(const std::filesystem::path& folder,
                                   std::uint64_t byte) noexcept;

 private:
  std::unique_ptr<File::Handle, File::Close> handle_;
};

/// The id of the file that `path` leads to, following links; nullopt if it is missing.
[[nodiscard]] std::optional<FileId> id_of(const std::filesystem::path& path);

/// Renames `from` over `to` atomically. Either may be open, and stays usable. On Windows, only NTFS
/// can replace an open file: FAT and network folders throw, and change nothing.
void replace(const std::filesystem::path& from, const std::filesystem::path& to);

/// Renames `from` to `to`, or returns false if `to` exists. Of racing calls, one succeeds.
[[nodiscard]] bool rename_if_absent(const std::filesystem::path& from,
                                    const std::filesystem::path& to);

/// Removes a file's name, if it can. The file may be open, and stays usable; on Windows, its name
/// may then last until it is closed.
void remove(const std::filesystem::path& path) noexcept;

/// Makes the creations, renames and removals in a folder durable. Throws on an I/O error, and does
/// nothing where a folder cannot be synced.
void sync_folder(const std::filesystem::path& folder);

/// A kStorageError that reads "cannot <verb> <name>: <reason>".
class FileError : public Error {
 public:
  /// The reason defaults to the system's message for the cause.
  FileError(std::string_view verb, const std::filesystem::path& name, std::error_code cause,
            std::string_view reason = {});

  /// Compares with std::errc, on Windows too.
  [[nodiscard]] std::error_code cause() const noexcept { return cause_; }

 private:
  std::error_code cause_;
};

/// A change that is about to be made to the file system.
struct FileChange {
  enum class Kind : std::uint8_t {
    kCreate,
    kWrite,
    kTruncate,
    kSync,
    kRename,
    kRemove,
    kSyncFolder,
  };

  Kind kind;
  std::filesystem::path path{};        ///< For an open file, its name().
  FileId file{};                       ///< Set for kWrite, kTruncate, kSync and kRename.
  std::uint64_t offset = 0;            ///< For kTruncate, the new size.
  std::span<const std::byte> bytes{};  ///< Valid only during the observer's call.
  std::filesystem::path target{};      ///< The new name, for kRename.
};

/// For tests: calls `observer` before each change that goes through this layer, on the thread that
/// makes it. The observer may throw to fail the change. Pass nullptr to remove it; a call that has
/// begun may still finish.
void observe_file_changes(std::function<void(const FileChange&)> observer);

}  // namespace nearfield::platform
