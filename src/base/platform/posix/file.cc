#include "base/platform/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#if defined(__linux__)
#include <sys/sysmacros.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>
#include <string>

#include "base/platform/file_changes.h"
#include "base/platform/mapping.h"
#include "base/process.h"

namespace nearfield::platform {
namespace {

namespace fs = std::filesystem;
using Kind = FileChange::Kind;

static_assert(sizeof(off_t) == sizeof(std::uint64_t));

/// macOS refuses a read or write of 2 GiB or more.
constexpr std::size_t kMaxTransfer = std::size_t{1} << 30;

[[noreturn]] void fail_to(const char* verb, const fs::path& name, int error = errno) {
  throw FileError(verb, name, {error, std::generic_category()});
}

[[noreturn]] void refuse_irregular(const fs::path& name) {
  throw FileError("open", name, std::make_error_code(std::errc::invalid_argument),
                  "it is not a regular file");
}

/// The path as the system takes it. The system would cut it short at a NUL.
const char* system_path(const fs::path& path, const char* verb) {
  if (path.native().find('\0') != std::string::npos) {
    fail_to(verb, path, EINVAL);
  }
  return path.c_str();
}

/// Repeats a system call while signals interrupt it.
template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

bool is_missing(int error) { return error == ENOENT || error == ENOTDIR; }

/// Whether the error is how some file system says that it lacks an operation.
bool is_unsupported(int error) {
  return error == EINVAL || error == ENOSYS || error == ENOTSUP || error == EPERM;
}

/// Like open(2), but never returns the number of a closed standard stream: whatever the program
/// printed would overwrite the file.
int open_descriptor(const char* path, int flags, mode_t mode = 0) {
  const int opened = uninterrupted([&] { return open(path, flags | O_CLOEXEC | O_NOCTTY, mode); });
  if (opened < 0 || opened > STDERR_FILENO) {
    return opened;
  }
  const int moved = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(opened);
  return moved;
}

struct stat status_of(int descriptor, const fs::path& name) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) {
    fail_to("read", name);
  }
  return status;
}

FileId id_in(const struct stat& status) {
  return {.device = static_cast<std::uint64_t>(status.st_dev), .number = status.st_ino};
}

/// Sets errno if it fails. It does not ask Linux for the file's times: the next write would then
/// have to change them, and its sync would save the inode too.
std::optional<FileId> read_id(const char* path) {
#if defined(__linux__)
  struct statx status{};
  if (statx(AT_FDCWD, path, 0, STATX_INO, &status) != 0) {
    return std::nullopt;
  }
  return FileId{makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
#else
  struct stat status{};
  return stat(path, &status) == 0 ? std::optional(id_in(status)) : std::nullopt;
#endif
}

/// A length of 0 reaches to the last possible byte.
struct flock byte_range(int type, std::uint64_t start, off_t length = 1) {
  struct flock range{};
  range.l_type = static_cast<short>(type);
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(start);
  range.l_len = length;
  return range;
}

int set_lock(int descriptor, struct flock range) {
  return uninterrupted([&] { return fcntl(descriptor, F_OFD_SETLK, &range); });
}

int sync_data(int descriptor) {
#if defined(__APPLE__)
  // fsync leaves the data in the drive's cache, but is all that some file systems have.
  const int result = fcntl(descriptor, F_FULLFSYNC);
  return result != 0 && (is_unsupported(errno) || errno == ENOTTY) ? fsync(descriptor) : result;
#else
  return fdatasync(descriptor);
#endif
}

int rename_exclusively(const char* from, const char* to) {
#if defined(__APPLE__)
  return renamex_np(from, to, RENAME_EXCL);
#else
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
#endif
}

/// The descriptors that a forked child closes and sets to -1. Guarded by its fork_safe_mutex.
std::set<int*>& closed_on_fork() {
  static std::set<int*>& descriptors = *new std::set<int*>;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    for (int* descriptor : descriptors) {
      close(std::exchange(*descriptor, -1));
    }
  });
  return descriptors;
}

/// Renames by a hard link, which NFS has. Returns 0 or the error.
int rename_by_link(const fs::path& from, const fs::path& to) {
  if (link(from.c_str(), to.c_str()) != 0) {
    // If NFS loses the reply to a link, it repeats the request, which then fails.
    const int error = errno;
    if (error != EEXIST || id_of(from) != id_of(to)) {
      return error;
    }
  }
  unlink(from.c_str());
  return 0;
}

/// Checks and renames in two steps. A lock on the folder keeps other callers from coming between
/// them. Returns 0 or the error.
int rename_under_lock(const fs::path& from, const fs::path& to) {
  const int folder = open_descriptor((to.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY);
  uninterrupted([&] { return flock(folder, LOCK_EX); });
  struct stat status{};
  int error = lstat(to.c_str(), &status) == 0 ? EEXIST : errno;
  if (error == ENOENT) {
    error = std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
  }
  flock(folder, LOCK_UN);
  close(folder);
  return error;
}

#if defined(__linux__)
constexpr const char* kAclName = "system.posix_acl_access";

/// The file's access control list, as the system encodes it; empty if its mode says all.
std::string acl_of(int descriptor) {
  std::string acl(std::max<ssize_t>(fgetxattr(descriptor, kAclName, nullptr, 0), 0), '\0');
  acl.resize(std::max<ssize_t>(fgetxattr(descriptor, kAclName, acl.data(), acl.size()), 0));
  return acl;
}

bool set_acl(int descriptor, const std::string& acl) {
  return (acl.empty() ? fremovexattr(descriptor, kAclName)
                      : fsetxattr(descriptor, kAclName, acl.data(), acl.size(), 0)) == 0;
}
#else
std::string acl_of(int /*descriptor*/) { return {}; }
bool set_acl(int /*descriptor*/, const std::string& /*acl*/) { return false; }
#endif

/// Removes from a mode what the group may do and others may not.
mode_t without_group_privileges(mode_t mode) {
  return mode & (S_IRWXU | (mode & S_IRWXO) << 3 | S_IRWXO);
}

void advise(std::span<const std::byte> bytes, int advice) noexcept {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  // NOLINTNEXTLINE(*-const-cast): advice changes no byte.
  madvise(const_cast<std::byte*>(bytes.data() - lead), lead + bytes.size(), advice);
}

}  // namespace

struct File::Handle {
  int descriptor = -1;
};

void File::Close::operator()(Handle* handle) const noexcept {
  const std::unique_ptr<Handle> owned(handle);
  std::set<int*>& descriptors = closed_on_fork();
  std::unique_lock lock(fork_safe_mutex(&descriptors));
  const bool closes_on_fork = descriptors.erase(&handle->descriptor) != 0;
  lock.unlock();
  if (closes_on_fork) {
    // A child that has only just been forked or spawned still has the descriptor, and so the locks.
    set_lock(handle->descriptor, byte_range(F_UNLCK, 0, 0));
    flock(handle->descriptor, LOCK_UN);
  }
  close(handle->descriptor);
}

File::File(std::unique_ptr<Handle, Close> handle, fs::path name)
    : handle_(std::move(handle)), name_(std::move(name)) {
  const struct stat status = status_of(handle_->descriptor, name_);
  if (!S_ISREG(status.st_mode)) {
    refuse_irregular(name_);
  }
  id_ = id_in(status);
}

std::optional<File> File::open(const fs::path& path, Access access) {
  std::unique_ptr<Handle, Close> handle(new Handle);
  const int flags = access == Access::kWrite ? O_RDWR : O_RDONLY;
  handle->descriptor = open_descriptor(system_path(path, "open"), flags | O_NONBLOCK);
  if (handle->descriptor >= 0) {
    fcntl(handle->descriptor, F_SETFL, flags);  // O_NONBLOCK was only for opening a pipe.
    return File(std::move(handle), path);
  }
  if (is_missing(errno)) {
    return std::nullopt;
  }
  if (errno == EISDIR || errno == ENXIO) {
    refuse_irregular(path);
  }
  fail_to(access == Access::kWrite ? "write" : "read", path);
}

std::optional<File> File::create(const fs::path& path, bool is_private) {
  announce(Kind::kCreate, path);
  std::unique_ptr<Handle, Close> handle(new Handle);
  handle->descriptor = open_descriptor(system_path(path, "create"), O_RDWR | O_CREAT | O_EXCL,
                                       is_private ? 0600 : 0666);
  if (handle->descriptor >= 0) {
    return File(std::move(handle), path);
  }
  if (errno == EEXIST) {
    return std::nullopt;
  }
  fail_to("create", path);
}

// Not by fstat, for the reason at `read_id`.
std::uint64_t File::size() const {
  const off_t end = lseek(handle_->descriptor, 0, SEEK_END);
  if (end < 0) {
    fail_to("read", name_);
  }
  return end;
}

std::size_t File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = uninterrupted([&] {
      return pread(handle_->descriptor, &bytes[done], std::min(bytes.size() - done, kMaxTransfer),
                   static_cast<off_t>(offset + done));
    });
    if (count < 0) {
      fail_to("read", name_);
    }
    if (count == 0) {
      break;
    }
    done += count;
  }
  return done;
}

void File::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  announce(Kind::kWrite, *this, offset, bytes);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = uninterrupted([&] {
      return pwrite(handle_->descriptor, &bytes[done], std::min(bytes.size() - done, kMaxTransfer),
                    static_cast<off_t>(offset + done));
    });
    if (count <= 0) {
      fail_to("write", name_, count == 0 ? ENOSPC : errno);
    }
    done += count;
  }
}

void File::truncate(std::uint64_t size) const {
  announce(Kind::kTruncate, *this, size);
  if (uninterrupted([&] { return ftruncate(handle_->descriptor, static_cast<off_t>(size)); }) < 0) {
    fail_to("truncate", name_);
  }
}

void File::reserve([[maybe_unused]] std::uint64_t offset,
                   [[maybe_unused]] std::uint64_t size) const {
#if defined(__linux__)
  const int result = uninterrupted([&] {
    return fallocate(handle_->descriptor, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                     static_cast<off_t>(size));
  });
  if (result < 0 && (errno == ENOSPC || errno == EDQUOT)) {
    fail_to("write", name_);
  }
#endif
}

void File::start_writeback([[maybe_unused]] std::uint64_t offset,
                           [[maybe_unused]] std::uint64_t size) const noexcept {
#if defined(__linux__)
  sync_file_range(handle_->descriptor, static_cast<off_t>(offset), static_cast<off_t>(size),
                  SYNC_FILE_RANGE_WRITE);
#endif
}

void File::sync() const {
  announce(Kind::kSync, *this);
  if (uninterrupted([&] { return sync_data(handle_->descriptor); }) < 0) {
    fail_to("sync", name_);
  }
}

bool File::try_lock(std::uint64_t byte, LockMode mode) const {
  const int type = mode == LockMode::kShared ? F_RDLCK : F_WRLCK;
  const bool is_taken = set_lock(handle_->descriptor, byte_range(type, byte)) == 0;
  if (!is_taken && errno != EAGAIN && errno != EACCES) {
    fail_to("lock", name_);
  }
  return is_taken;
}

void File::unlock(std::uint64_t byte) const noexcept {
  set_lock(handle_->descriptor, byte_range(F_UNLCK, byte));
}

bool File::is_locked(std::uint64_t byte) const {
  struct flock range = byte_range(F_RDLCK, byte);
  if (uninterrupted([&] { return fcntl(handle_->descriptor, F_OFD_GETLK, &range); }) < 0) {
    fail_to("lock", name_);
  }
  return range.l_type != F_UNLCK;
}

bool File::try_lock_whole() const {
  const bool is_taken =
      uninterrupted([&] { return flock(handle_->descriptor, LOCK_EX | LOCK_NB); }) == 0;
  if (!is_taken && errno != EWOULDBLOCK) {
    fail_to("lock", name_);
  }
  return is_taken;
}

void File::copy_permissions(const File& model, const File* limit) const {
  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  constexpr auto kSameGroup = static_cast<gid_t>(-1);
  const int descriptor = handle_->descriptor;
  const struct stat wanted = status_of(model.handle_->descriptor, model.name_);
  const gid_t group = fchown(descriptor, kSameOwner, wanted.st_gid) == 0
                          ? wanted.st_gid
                          : status_of(descriptor, name_).st_gid;
  const auto mode_allowed_by = [&](const struct stat& status) {
    const auto mode = static_cast<mode_t>(status.st_mode & 0777);
    return status.st_gid == group ? mode : without_group_privileges(mode);
  };

  mode_t mode = mode_allowed_by(wanted);
  if (limit != nullptr) {
    mode &= mode_allowed_by(status_of(limit->handle_->descriptor, limit->name_));
    mode |= S_IRUSR | S_IWUSR;
  }
  // With an ACL, the group's bits are only a limit on its entries, and mean nothing without it.
  const std::string acl = acl_of(model.handle_->descriptor);
  const std::string limit_acl =
      limit != nullptr ? acl_of(limit->handle_->descriptor) : std::string();
  const bool is_within_limit = limit_acl.empty() || limit_acl == acl;
  const bool keeps_acl = !acl.empty() && is_within_limit && group == wanted.st_gid &&
                         ((mode ^ wanted.st_mode) & (S_IRWXG | S_IRWXO)) == 0 &&
                         set_acl(descriptor, acl);
  if (!keeps_acl) {
    set_acl(descriptor, {});  // The folder may have passed one on.
    mode &= acl.empty() && is_within_limit ? mode : S_IRWXU;
  }
  if (fchmod(descriptor, mode) != 0 && !is_unsupported(errno)) {
    fail_to("set the permissions of", name_);
  }
  // Only a privileged process may give a file away.
  [[maybe_unused]] const int given = fchown(descriptor, wanted.st_uid, kSameGroup);
}

void File::close_on_fork() const {
  std::set<int*>& descriptors = closed_on_fork();
  const std::scoped_lock lock(fork_safe_mutex(&descriptors));
  descriptors.insert(&handle_->descriptor);
}

FolderMark::FolderMark(const fs::path& folder, std::uint64_t byte)
    : handle_(new File::Handle{open_descriptor(folder.c_str(), O_RDONLY | O_DIRECTORY)}) {
  std::set<int*>& descriptors = closed_on_fork();
  const std::scoped_lock lock(fork_safe_mutex(&descriptors));
  descriptors.insert(&handle_->descriptor);
  set_lock(handle_->descriptor, byte_range(F_RDLCK, byte));
}

bool FolderMark::exists(const fs::path& folder, std::uint64_t byte) noexcept {
  const int descriptor = open_descriptor(folder.c_str(), O_RDONLY | O_DIRECTORY);
  struct flock range = byte_range(F_WRLCK, byte);
  const bool is_locked = fcntl(descriptor, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  close(descriptor);
  return is_locked;
}

Mapping map_file(const fs::path& path, FileId id, std::uint64_t offset, std::size_t size) {
  // A process may have only so many mappings, so each has room for the file to grow.
  constexpr std::size_t kRoom = std::size_t{256} << 20;
  const std::optional<File> file = File::open(path, File::Access::kRead);
  if (!file || file->id() != id) {
    return {};
  }
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  const std::size_t length = lead + size + kRoom;
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, file->handle_->descriptor,
                     static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) {
    fail_to("map", path);
  }
  return {std::span(static_cast<const std::byte*>(start), length).subspan(lead),
          {start, [length](void* memory) { munmap(memory, length); }}};
}

void advise_random_access(std::span<const std::byte> bytes) noexcept { advise(bytes, MADV_RANDOM); }
void read_ahead(std::span<const std::byte> bytes) noexcept { advise(bytes, MADV_WILLNEED); }

std::optional<FileId> id_of(const fs::path& path) {
  const std::optional<FileId> id = read_id(system_path(path, "read"));
  if (!id && !is_missing(errno)) {
    fail_to("read", path);
  }
  return id;
}

void replace(const fs::path& from, const fs::path& to) {
  announce_rename(from, to);
  if (std::rename(system_path(from, "rename"), system_path(to, "replace")) != 0) {
    fail_to("replace", to);
  }
}

bool rename_if_absent(const fs::path& from, const fs::path& to) {
  announce_rename(from, to);
  int error =
      rename_exclusively(system_path(from, "rename"), system_path(to, "create")) == 0 ? 0 : errno;
  if (is_unsupported(error)) {
    error = rename_by_link(from, to);
  }
  if (is_unsupported(error)) {
    error = rename_under_lock(from, to);
  }
  if (error != 0 && error != EEXIST) {
    fail_to("create", to, error);
  }
  return error == 0;
}

void remove(const fs::path& path) noexcept {
  try {
    announce(Kind::kRemove, path);
    unlink(system_path(path, "remove"));
  } catch (...) {  // NOLINT(bugprone-empty-catch): the file stays, as after any other failure.
  }
}

void sync_folder(const fs::path& folder) {
  announce(Kind::kSyncFolder, folder);
  const int descriptor = open_descriptor(system_path(folder / ".", "sync"), O_RDONLY | O_DIRECTORY);
  if (descriptor < 0) {
    // A folder may allow writing but not reading.
    if (errno == EACCES) {
      return;
    }
    fail_to("sync", folder);
  }
  const int error = uninterrupted([&] { return fsync(descriptor); }) == 0 ? 0 : errno;
  close(descriptor);
  if (error != 0 && error != EBADF && !is_unsupported(error)) {
    fail_to("sync", folder, error);
  }
}

}  // namespace nearfield::platform
