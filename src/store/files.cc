#include "store/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <string>
#include <system_error>
#include <utility>

#include "base/errors.h"

namespace nearfield::store {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(const char* verb, const fs::path& path, std::error_code error) {
  fail(ErrorCode::kStorageError, "cannot ", verb, " ", path, ": ", error.message());
}

void check_call(bool succeeded, const char* verb, const fs::path& path) {
  if (!succeeded) {
    fail_to(verb, path, {errno, std::generic_category()});
  }
}

/// The system would take a path to end at its first NUL, and opening a pipe would block.
void check_path(const fs::path& path, const char* verb) {
  if (path.empty() || path.native().find('\0') != std::string::npos) {
    refuse("the path is empty, or has a NUL character");
  }
  std::error_code unknown;
  const fs::file_status status = fs::status(path, unknown);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(ErrorCode::kStorageError, "cannot ", verb, " ", path, ": it is not a regular file");
  }
}

/// Makes a rename durable. Errors are ignored: not every file system can, and the file is whole
/// either way.
void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) {
    fsync(descriptor);
    close(descriptor);
  }
}

}  // namespace

fs::path resolve_path(const fs::path& path, const char* verb) {
  check_path(path, verb);
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) {
    fail_to(verb, path, error);
  }
  return resolved;
}

void CloseFile::operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  check_path(path_, "read");
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  check_call(file_ != nullptr && fseeko(file_.get(), 0, SEEK_END) == 0, "read", path_);
  size_ = ftello(file_.get());
  seek(0);
}

void InputFile::seek(std::uint64_t position) {
  check_call(fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) == 0, "read", path_);
  position_ = position;
}

void InputFile::read(std::span<std::byte> bytes) {
  if (bytes.size() > remaining() ||
      std::fread(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    check_call(std::ferror(file_.get()) == 0, "read", path_);
    fail(ErrorCode::kStorageError, path_, " is cut short");
  }
  position_ += bytes.size();
}

// If `path` is a symbolic link, the link stays and its target is replaced.
ReplacementFile::ReplacementFile(const fs::path& path, Makers makers)
    : path_(resolve_path(path, "write")) {
  std::error_code error;
  const std::string mark = makers == Makers::kOnlyThis
                               ? path_.filename().string()
                               : concat(getpid(), "-", std::random_device()());
  side_path_ = path_.parent_path() / (".nearfield-" + mark);
  fs::remove(side_path_, error);
  file_.reset(std::fopen(side_path_.c_str(), "wbxe"));
  check_call(file_ != nullptr, "write", path_);
  if (const fs::file_status old = fs::status(path_, error); fs::exists(old)) {
    fs::permissions(side_path_, old.permissions(), error);
  }
}

ReplacementFile::~ReplacementFile() {
  if (!side_path_.empty()) {
    std::error_code ignored;
    fs::remove(side_path_, ignored);
  }
}

void ReplacementFile::write(std::span<const std::byte> bytes) {
  check_call(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size(), "write",
             path_);
}

void ReplacementFile::commit() {
  check_call(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0, "write", path_);
  check_call(std::rename(side_path_.c_str(), path_.c_str()) == 0, "write", path_);
  side_path_.clear();
  sync_folder(path_.parent_path());
}

}  // namespace nearfield::store
