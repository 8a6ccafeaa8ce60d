#include "base/platform/file.h"

#include <windows.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/platform/file_changes.h"
#include "base/platform/mapping.h"
#include "base/platform/windows/security.h"

namespace nearfield::platform {
namespace {

namespace fs = std::filesystem;
using Kind = FileChange::Kind;

constexpr std::size_t kMaxTransfer = std::size_t{1} << 30;

/// FileRenameInfoEx, which older headers of MinGW hide.
constexpr auto kRenameWithFlags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);

[[noreturn]] void fail_to(const char* verb, const fs::path& name, DWORD error = GetLastError()) {
  throw FileError(verb, name, {static_cast<int>(error), std::system_category()});
}

[[noreturn]] void refuse_irregular(const fs::path& name) {
  throw FileError("open", name, std::make_error_code(std::errc::invalid_argument),
                  "it is not a regular file");
}

/// The path as the system takes it. The system would cut it short at a NUL.
const wchar_t* system_path(const fs::path& path, const char* verb) {
  if (path.native().find(L'\0') != std::wstring::npos) {
    throw FileError(verb, path, std::make_error_code(std::errc::invalid_argument));
  }
  return path.c_str();
}

bool is_missing(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND;
}

bool is_taken(DWORD error) { return error == ERROR_FILE_EXISTS || error == ERROR_ALREADY_EXISTS; }

/// Whether the error is how some file system says that it lacks an operation.
bool is_unsupported(DWORD error) {
  return error == ERROR_INVALID_FUNCTION || error == ERROR_INVALID_PARAMETER ||
         error == ERROR_NOT_SUPPORTED || error == ERROR_CALL_NOT_IMPLEMENTED;
}

bool is_folder(const fs::path& path) {
  const DWORD attributes = GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

struct CloseSystemHandle {
  void operator()(HANDLE handle) const noexcept { CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, CloseSystemHandle>;

/// Opens a file so that others may still read, write, rename and remove it. Returns null on
/// failure, and GetLastError says why.
OwnedHandle open_shared(const wchar_t* path, DWORD access, DWORD flags,
                        DWORD disposition = OPEN_EXISTING, void* security = nullptr) {
  SECURITY_ATTRIBUTES attributes{
      .nLength = sizeof(attributes), .lpSecurityDescriptor = security, .bInheritHandle = FALSE};
  const HANDLE handle =
      CreateFileW(path, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, &attributes,
                  disposition, flags, nullptr);
  return OwnedHandle(handle != INVALID_HANDLE_VALUE ? handle : nullptr);
}

FileId id_by_handle(HANDLE handle, const fs::path& name) {
  BY_HANDLE_FILE_INFORMATION information{};
  if (!GetFileInformationByHandle(handle, &information)) {
    fail_to("read", name);
  }
  return {.device = information.dwVolumeSerialNumber,
          .number = std::uint64_t{information.nFileIndexHigh} << 32 | information.nFileIndexLow};
}

struct Outcome {
  DWORD error = ERROR_SUCCESS;
  DWORD bytes = 0;
};

/// Starts an operation at an offset, and waits for it. Files are opened for overlapped I/O because
/// Windows runs the calls on any other handle one at a time: a sync would hold up every read.
template <class Start>
Outcome run_at(HANDLE file, std::uint64_t offset, const Start& start) noexcept {
  const OwnedHandle done(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED request{};
  request.Offset = static_cast<DWORD>(offset);
  request.OffsetHigh = static_cast<DWORD>(offset >> 32);
  request.hEvent = done.get();
  DWORD bytes = 0;
  if (!done || (!start(&request) && GetLastError() != ERROR_IO_PENDING) ||
      !GetOverlappedResult(file, &request, &bytes, TRUE)) {
    return {.error = GetLastError()};
  }
  return {.bytes = bytes};
}

bool lock_byte(HANDLE file, std::uint64_t byte, LockMode mode, const fs::path& name) {
  const DWORD flags =
      LOCKFILE_FAIL_IMMEDIATELY | (mode == LockMode::kExclusive ? LOCKFILE_EXCLUSIVE_LOCK : 0);
  const Outcome outcome = run_at(
      file, byte, [&](OVERLAPPED* request) { return LockFileEx(file, flags, 0, 1, 0, request); });
  if (outcome.error != ERROR_SUCCESS && outcome.error != ERROR_LOCK_VIOLATION) {
    fail_to("lock", name, outcome.error);
  }
  return outcome.error == ERROR_SUCCESS;
}

void unlock_byte(HANDLE file, std::uint64_t byte) noexcept {
  UnlockFile(file, static_cast<DWORD>(byte), static_cast<DWORD>(byte >> 32), 1, 0);
}

/// Renames as POSIX does, which NTFS can since Windows 10. Returns the system's error code.
DWORD rename_over_open_file(const wchar_t* from, const wchar_t* to) {
  const OwnedHandle file = open_shared(from, DELETE, FILE_FLAG_OPEN_REPARSE_POINT);
  if (!file) {
    return GetLastError();
  }
  std::error_code error;
  const std::wstring target = fs::absolute(to, error).make_preferred().native();
  const std::size_t target_size = target.size() * sizeof(wchar_t);
  // The name, with a NUL after it, runs on past the end of the struct.
  std::vector<std::byte> buffer(sizeof(FILE_RENAME_INFO) + target_size);
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(buffer.data());
  request->Flags = FILE_RENAME_FLAG_REPLACE_IF_EXISTS | FILE_RENAME_FLAG_POSIX_SEMANTICS;
  request->FileNameLength = static_cast<DWORD>(target_size);
  std::memcpy(&buffer[offsetof(FILE_RENAME_INFO, FileName)], target.data(), target_size);
  return SetFileInformationByHandle(file.get(), kRenameWithFlags, request,
                                    static_cast<DWORD>(buffer.size()))
             ? ERROR_SUCCESS
             : GetLastError();
}

}  // namespace

struct File::Handle {
  OwnedHandle file;
  /// Windows stacks a handle's locks on one byte, and cannot list them, so they are tracked here.
  std::map<std::uint64_t, LockMode> locks{};
  std::mutex mutex{};  ///< Guards `locks`.
};

void File::Close::operator()(Handle* handle) const noexcept {
  const std::unique_ptr<Handle> owned(handle);
  // Closing releases locks too, but not at once.
  for (const auto& [byte, mode] : handle->locks) {
    unlock_byte(handle->file.get(), byte);
  }
}

File::File(std::unique_ptr<Handle, Close> handle, fs::path name)
    : handle_(std::move(handle)), name_(std::move(name)) {
  if (GetFileType(handle_->file.get()) != FILE_TYPE_DISK) {
    refuse_irregular(name_);
  }
  id_ = id_by_handle(handle_->file.get(), name_);
}

std::optional<File> File::open(const fs::path& path, Access access) {
  const DWORD rights = access == Access::kWrite ? GENERIC_READ | GENERIC_WRITE : GENERIC_READ;
  if (OwnedHandle file = open_shared(system_path(path, "open"), rights, FILE_FLAG_OVERLAPPED)) {
    return File(std::unique_ptr<Handle, Close>(new Handle{std::move(file)}), path);
  }
  const DWORD error = GetLastError();
  if (is_missing(error)) {
    return std::nullopt;
  }
  if (is_folder(path)) {
    refuse_irregular(path);
  }
  fail_to(access == Access::kWrite ? "write" : "read", path, error);
}

std::optional<File> File::create(const fs::path& path, bool is_private) {
  announce(Kind::kCreate, path);
  const SecurityDescriptor security = is_private ? private_security() : nullptr;
  if (is_private && !security) {
    fail_to("create", path);
  }
  if (OwnedHandle file = open_shared(system_path(path, "create"), GENERIC_READ | GENERIC_WRITE,
                                     FILE_FLAG_OVERLAPPED, CREATE_NEW, security.get())) {
    return File(std::unique_ptr<Handle, Close>(new Handle{std::move(file)}), path);
  }
  const DWORD error = GetLastError();
  if (is_taken(error) || is_folder(path)) {
    return std::nullopt;
  }
  fail_to("create", path, error);
}

std::uint64_t File::size() const {
  LARGE_INTEGER size{};
  if (!GetFileSizeEx(handle_->file.get(), &size)) {
    fail_to("read", name_);
  }
  return size.QuadPart;
}

std::size_t File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  const HANDLE file = handle_->file.get();
  std::size_t done = 0;
  while (done < bytes.size()) {
    const auto wanted = static_cast<DWORD>(std::min(bytes.size() - done, kMaxTransfer));
    const Outcome outcome = run_at(file, offset + done, [&](OVERLAPPED* request) {
      return ReadFile(file, &bytes[done], wanted, nullptr, request);
    });
    if (outcome.error != ERROR_SUCCESS && outcome.error != ERROR_HANDLE_EOF) {
      fail_to("read", name_, outcome.error);
    }
    if (outcome.bytes == 0) {
      break;
    }
    done += outcome.bytes;
  }
  return done;
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  announce(Kind::kWrite, *this, offset, bytes);
  const HANDLE file = handle_->file.get();
  for (std::size_t done = 0; done < bytes.size();) {
    const auto wanted = static_cast<DWORD>(std::min(bytes.size() - done, kMaxTransfer));
    const Outcome outcome = run_at(file, offset + done, [&](OVERLAPPED* request) {
      return WriteFile(file, &bytes[done], wanted, nullptr, request);
    });
    if (outcome.bytes == 0) {
      fail_to("write", name_, outcome.error != ERROR_SUCCESS ? outcome.error : ERROR_DISK_FULL);
    }
    done += outcome.bytes;
  }
}

void File::truncate(std::uint64_t size) const {
  announce(Kind::kTruncate, *this, size);
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  if (!SetFileInformationByHandle(handle_->file.get(), FileEndOfFileInfo, &end, sizeof(end))) {
    fail_to("truncate", name_);
  }
}

void File::reserve(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {}

void File::start_writeback(std::uint64_t /*offset*/, std::uint64_t /*size*/) const noexcept {}

void File::sync() const {
  announce(Kind::kSync, *this);
  if (!FlushFileBuffers(handle_->file.get())) {
    fail_to("sync", name_);
  }
}

bool File::try_lock(std::uint64_t byte, LockMode mode) const {
  const std::scoped_lock lock(handle_->mutex);
  if (const auto held = handle_->locks.find(byte); held != handle_->locks.end()) {
    if (held->second != mode) {
      fail_to("lock", name_, ERROR_INVALID_PARAMETER);
    }
    return true;
  }
  if (!lock_byte(handle_->file.get(), byte, mode, name_)) {
    return false;
  }
  handle_->locks.emplace(byte, mode);
  return true;
}

void File::unlock(std::uint64_t byte) const noexcept {
  const std::scoped_lock lock(handle_->mutex);
  if (handle_->locks.erase(byte) != 0) {
    unlock_byte(handle_->file.get(), byte);
  }
}

bool File::is_locked(std::uint64_t byte) const {
  const std::scoped_lock lock(handle_->mutex);
  if (handle_->locks.contains(byte)) {
    return false;
  }
  if (!lock_byte(handle_->file.get(), byte, LockMode::kShared, name_)) {
    return true;
  }
  unlock_byte(handle_->file.get(), byte);
  return false;
}

bool File::try_lock_whole() const { return true; }

void File::copy_permissions(const File& model, const File* limit) const {
  const DWORD error = copy_security(handle_->file.get(), model.handle_->file.get(),
                                    limit != nullptr ? limit->handle_->file.get() : nullptr);
  if (error != ERROR_SUCCESS && !is_unsupported(error)) {
    fail_to("set the permissions of", name_, error);
  }
}

// Windows has no fork.
void File::close_on_fork() const {}

FolderMark::FolderMark(const fs::path& /*folder*/, std::uint64_t /*byte*/) {}

bool FolderMark::exists(const fs::path& /*folder*/, std::uint64_t /*byte*/) noexcept {
  return false;
}

Mapping map_file(const fs::path& path, FileId id, std::uint64_t offset, std::size_t size) {
  const std::optional<File> file = File::open(path, File::Access::kRead);
  if (!file || file->id() != id) {
    return {};
  }
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  const std::size_t lead = offset % system.dwAllocationGranularity;
  // The section ends with these bytes, since Windows truncates no file within a section.
  const std::uint64_t end = offset + size;
  const OwnedHandle section(CreateFileMappingW(file->handle_->file.get(), nullptr, PAGE_READONLY,
                                               static_cast<DWORD>(end >> 32),
                                               static_cast<DWORD>(end), nullptr));
  void* start = section ? MapViewOfFile(section.get(), FILE_MAP_READ,
                                        static_cast<DWORD>((offset - lead) >> 32),
                                        static_cast<DWORD>(offset - lead), lead + size)
                        : nullptr;
  if (start == nullptr) {
    fail_to("map", path);
  }
  return {std::span(static_cast<const std::byte*>(start) + lead, size),
          {start, [](void* memory) { UnmapViewOfFile(memory); }}};
}

void advise_random_access(std::span<const std::byte> /*bytes*/) noexcept {}
void read_ahead(std::span<const std::byte> /*bytes*/) noexcept {}

std::optional<FileId> id_of(const fs::path& path) {
  if (const OwnedHandle file = open_shared(system_path(path, "read"), FILE_READ_ATTRIBUTES,
                                           FILE_FLAG_BACKUP_SEMANTICS)) {
    return id_by_handle(file.get(), path);
  }
  if (is_missing(GetLastError())) {
    return std::nullopt;
  }
  fail_to("read", path);
}

void replace(const fs::path& from, const fs::path& to) {
  announce_rename(from, to);
  DWORD error = rename_over_open_file(system_path(from, "rename"), system_path(to, "replace"));
  if (is_unsupported(error)) {
    // The older rename fails if the target is open. Moving the target aside would not be atomic.
    error = MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING) ? ERROR_SUCCESS
                                                                             : GetLastError();
  }
  if (error != ERROR_SUCCESS) {
    fail_to("replace", to, error);
  }
}

bool rename_if_absent(const fs::path& from, const fs::path& to) {
  announce_rename(from, to);
  if (MoveFileExW(system_path(from, "rename"), system_path(to, "create"), 0)) {
    return true;
  }
  if (is_taken(GetLastError())) {
    return false;
  }
  fail_to("create", to);
}

void remove(const fs::path& path) noexcept {
  try {
    announce(Kind::kRemove, path);
    DeleteFileW(system_path(path, "remove"));
  } catch (...) {  // The file stays, as after any other failure.
  }
}

void sync_folder(const fs::path& folder) {
  announce(Kind::kSyncFolder, folder);
  const fs::path itself = folder / ".";
  const OwnedHandle opened =
      open_shared(system_path(itself, "sync"), GENERIC_WRITE, FILE_FLAG_BACKUP_SEMANTICS);
  if (opened && FlushFileBuffers(opened.get())) {
    return;
  }
  if (const DWORD error = GetLastError(); error != ERROR_ACCESS_DENIED && !is_unsupported(error)) {
    fail_to("sync", folder, error);
  }
}

}  // namespace nearfield::platform
