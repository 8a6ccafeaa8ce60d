// Files whose every failure is a kStorageError that names them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>

namespace nearfield::store {

struct CloseFile {
  void operator()(std::FILE* file) const noexcept;
};
using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

/// The absolute path without symbolic links. Throws "cannot <verb> ..." if something other than a
/// regular file is there.
[[nodiscard]] std::filesystem::path resolve_path(const std::filesystem::path& path,
                                                 const char* verb);

/// A regular file, read through a buffer.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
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
  std::filesystem::path path_;
  FileHandle file_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
};

/// A file that atomically replaces `path` on commit. Until then it is a temporary side file.
class ReplacementFile {
 public:
  /// Who may be replacing the path at the same time. With kOnlyThis, the side file has a fixed
  /// name, so the next replacement cleans up one that a crash left behind.
  enum class Makers : std::uint8_t { kAny, kOnlyThis };

  explicit ReplacementFile(const std::filesystem::path& path, Makers makers = Makers::kAny);
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;
  /// Removes the side file, unless it was committed.
  ~ReplacementFile();

  /// For a writer that opens the file itself, and closes it before the commit.
  [[nodiscard]] const std::filesystem::path& side_path() const noexcept { return side_path_; }

  void write(std::span<const std::byte> bytes);

  template <class T>
  void write_value(const T& value) {
    write(std::as_bytes(std::span(&value, 1)));
  }

  /// Returns once the file is on the disk under its name.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path side_path_;
  FileHandle file_;
};

}  // namespace nearfield::store
