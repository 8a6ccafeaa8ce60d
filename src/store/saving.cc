#include "store/saving.h"

#include <optional>
#include <system_error>

#include "base/errors.h"
#include "store/files.h"
#include "store/legacy/tables.h"
#include "store/legacy/writer_lock.h"
#include "store/locks.h"

namespace nearfield::store {
namespace {

using platform::File;
using platform::LockMode;

/// Opens the file that is to be replaced, and keeps writers from committing to it until it is
/// closed.
std::optional<File> lock_target(const std::filesystem::path& path, Saving saving,
                                Cancellation& cancellation) {
  for (;;) {
    std::optional<File> target;
    try {
      target = File::open(path, File::Access::kWrite);
    } catch (const platform::FileError& error) {
      if (error.cause() != std::errc::permission_denied || saving == Saving::kRestore) {
        throw;
      }
      return File::open(path, File::Access::kRead);  // A read-only file can still be replaced.
    }
    if (!target) {
      return target;
    }
    target->close_on_fork();
    const bool shares = saving == Saving::kCreate || saving == Saving::kRestore;
    if (!target->try_lock(kPresenceLock, shares ? LockMode::kShared : LockMode::kExclusive) ||
        (!shares && has_writers_mark(*target))) {
      fail(ErrorCode::kBusy, path, " has ", shares ? "an exclusive" : "a",
           " writer; close that first");
    }
    for (Backoff backoff; !target->try_lock(kTurnstileLock, LockMode::kExclusive) ||
                          !target->try_lock(kCommitLock, LockMode::kExclusive);
         backoff.sleep()) {
      cancellation.check();
    }
    if (platform::id_of(path) == target->id()) {
      return target;
    }
  }
}

/// The identity under which the target's writers follow its replacement, if it can be read.
std::optional<Identity> successor_of(const File& target, Cancellation& cancellation) {
  try {
    return (kind_of(target) == FileKind::kLegacy
                ? Identity{.id = legacy::Tables(target.name(), cancellation).lineage()}
                : read_identity(target))
        .successor();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kStorageError) {
      throw;
    }
    return std::nullopt;
  }
}

/// An empty file with a log beside it is what is left of a legacy one.
bool is_blank(const std::filesystem::path& path, const File& file) {
  return file.size() == 0 && legacy::log_bytes(path) == 0;
}

/// Calls `take_away` in turn with the file's writers, once the file has no side files.
bool vacate(const std::filesystem::path& path, Cancellation& cancellation,
            const std::function<bool()>& take_away) {
  const std::optional<File> target = lock_target(path, Saving::kRestore, cancellation);
  if (!target) {
    return false;
  }
  std::optional<legacy::WriterLock> legacy_lock;
  if (legacy::log_bytes(path) > 0) {
    legacy_lock.emplace(path);
    legacy::retire_logs(path, cancellation);
  }
  if (!take_away()) {
    return false;
  }
  ReplacementFile::remove_abandoned(path);
  platform::sync_folder(path.parent_path());
  return true;
}

}  // namespace

void save_file(const std::filesystem::path& given, Saving saving, const File* source,
               Cancellation& cancellation, const std::function<void(Draft&)>& fill) {
  const std::filesystem::path path =
      resolve_path(given, saving == Saving::kCreate ? "open" : "write");
  if (saving == Saving::kCreate) {
    if (const auto file = File::open(path, File::Access::kRead); file && !is_blank(path, *file)) {
      return;
    }
  }
  const std::optional<File> target = lock_target(path, saving, cancellation);
  const FileKind kind = target ? kind_of(*target) : FileKind::kEmpty;
  if (saving == Saving::kCreate && target && !is_blank(path, *target)) {
    return;  // Another process has just created it.
  }
  if (saving != Saving::kSave && kind == FileKind::kForeign) {
    fail(ErrorCode::kStorageError, path,
         " is not a nearfield file, so it is not overwritten; remove it, or choose another path");
  }
  std::optional<legacy::WriterLock> legacy_lock;
  if (kind == FileKind::kLegacy || (kind != FileKind::kCollection && legacy::log_bytes(path) > 0)) {
    legacy_lock.emplace(path);
  }
  const std::optional<Identity> successor =
      target && saving == Saving::kRestore ? successor_of(*target, cancellation) : std::nullopt;

  Draft draft(path, successor.value_or(Identity{.id = random_number()}), cancellation, source);
  fill(draft);
  if (legacy_lock) {
    legacy::retire_logs(path, cancellation);
  }
  if (draft.replacement().rename(/*may_replace=*/target.has_value())) {
    platform::sync_folder(path.parent_path());
  } else if (saving != Saving::kCreate) {
    fail(ErrorCode::kBusy, path, " was created by another writer meanwhile");
  }
}

bool remove_file(const std::filesystem::path& path, Cancellation& cancellation) {
  return vacate(path, cancellation, [&] {
    std::error_code error;
    if (std::filesystem::remove(path, error); error) {
      throw platform::FileError("remove", path, error);
    }
    return true;
  });
}

bool rename_file(const std::filesystem::path& path, const std::filesystem::path& new_path,
                 Cancellation& cancellation) {
  return vacate(path, cancellation, [&] { return platform::rename_if_absent(path, new_path); });
}

}  // namespace nearfield::store
