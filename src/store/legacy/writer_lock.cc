#include "store/legacy/writer_lock.h"

#include <array>
#include <optional>
#include <system_error>

#include "base/errors.h"
#include "store/legacy/sqlite.h"

namespace nearfield::store::legacy {
namespace {

namespace fs = std::filesystem;
using platform::File;

constexpr std::array kLogSuffixes{"-wal", "-shm", "-journal"};

fs::path beside(fs::path path, const char* suffix) { return path += suffix; }

std::uint64_t size_or_zero(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

File lock_side_file(const fs::path& path, const fs::path& side_path) {
  // Retries if the last holder removed the side file just after it was opened here.
  for (;;) {
    std::optional<File> file = File::create(side_path, /*is_private=*/false);
    if (!file) {
      file = File::open(side_path, File::Access::kWrite);
    }
    if (!file) {
      continue;
    }
    file->close_on_fork();
    if (!file->try_lock_whole()) {
      fail(ErrorCode::kBusy, path,
           " has a writer from an older version of nearfield; close that writer first");
    }
    if (platform::id_of(side_path) == file->id()) {
      return *std::move(file);
    }
  }
}

}  // namespace

WriterLock::WriterLock(const fs::path& path)
    : side_path_(beside(path, "-lock")), file_(lock_side_file(path, side_path_)) {}

WriterLock::~WriterLock() {
  // A side file that is not empty belongs to some other program, and stays.
  if (generation_ == fork_generation() && size_or_zero(side_path_) == 0) {
    platform::remove(side_path_);
  }
}

std::uint64_t log_bytes(const fs::path& path) {
  std::uint64_t bytes = 0;
  for (const char* suffix : kLogSuffixes) {
    bytes += size_or_zero(beside(path, suffix));
  }
  return bytes;
}

void retire_logs(const fs::path& path, Cancellation& cancellation) {
  const bool has_logs = log_bytes(path) > 0;
  if (size_or_zero(path) > 0 && has_logs) {
    Connection old(path, Connection::Role::kWriter);
    try {
      old.execute_with_retry("PRAGMA journal_mode = DELETE", cancellation);
    } catch (const Error&) {
      if (!old.has_met_damage()) {
        throw;
      }
    }
  }
  for (const char* suffix : kLogSuffixes) {
    std::error_code error;
    if (fs::remove(beside(path, suffix), error); error) {
      throw platform::FileError("remove", beside(path, suffix), error);
    }
  }
  if (has_logs) {
    platform::sync_folder(path.parent_path());  // Or a power cut could bring them back.
  }
}

}  // namespace nearfield::store::legacy
