#include "store/files.h"

#include <algorithm>
#include <ios>
#include <optional>
#include <string>
#include <system_error>

#include "base/errors.h"
#include "store/frames.h"
#include "store/locks.h"

namespace nearfield::store {
namespace {

namespace fs = std::filesystem;
using platform::File;

constexpr std::size_t kStreamBufferBytes = 1U << 16;

/// The system would take a path to end at its first NUL.
fs::path checked_path(const fs::path& path, const char* verb) {
  if (path.empty() || path.native().find(fs::path::value_type{}) != fs::path::string_type::npos) {
    refuse("the path is empty, or has a NUL character");
  }
  std::error_code unknown;
  const fs::file_status status = fs::status(path, unknown);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail(ErrorCode::kStorageError, "cannot ", verb, " ", path, ": it is not a regular file");
  }
  return path;
}

/// A hash stands for the file's name, which may have no room for a prefix.
fs::path draft_path_for(const fs::path& path, ReplacementFile::Author author) {
  const std::u8string name = path.filename().u8string();
  return path.parent_path() /
         concat(".nearfield-", std::hex,
                checksum(std::as_bytes(std::span(name)), static_cast<std::uint64_t>(author)));
}

/// Whether this now holds the draft's lock, and the draft has not been removed meanwhile.
bool claim(const File& draft, const fs::path& draft_path) {
  draft.close_on_fork();
  return draft.try_lock(kCommitLock, platform::LockMode::kExclusive) &&
         platform::id_of(draft_path) == draft.id();
}

void remove_if_unclaimed(const fs::path& draft_path) {
  const std::optional<File> draft = File::open(draft_path, File::Access::kWrite);
  if (draft && claim(*draft, draft_path)) {
    platform::remove(draft_path);
    if (platform::id_of(draft_path) == draft->id()) {
      fail(ErrorCode::kStorageError, "cannot remove ", draft_path, ", which a crash left behind");
    }
  }
}

File create_draft(const fs::path& path, const fs::path& draft_path, bool is_private,
                  Cancellation& cancellation) {
  for (Backoff backoff;; backoff.sleep()) {
    std::optional<File> draft;
    try {
      draft = File::create(draft_path, is_private);
    } catch (const platform::FileError& error) {
      throw platform::FileError("write", path, error.cause());
    }
    if (draft && claim(*draft, draft_path)) {
      draft->set_name(path);
      return *std::move(draft);
    }
    remove_if_unclaimed(draft_path);
    cancellation.check();
  }
}

}  // namespace

fs::path resolve_path(const fs::path& path, const char* verb) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(checked_path(path, verb), error), error);
  if (error) {
    throw platform::FileError(verb, path, error);
  }
  return resolved;
}

File open_existing(const fs::path& path, File::Access access, const char* verb) {
  std::optional<File> file = File::open(path, access);
  if (!file) {
    throw platform::FileError(verb, path, make_error_code(std::errc::no_such_file_or_directory));
  }
  return *std::move(file);
}

InputFile::InputFile(const fs::path& path)
    : file_(open_existing(checked_path(path, "read"), File::Access::kRead, "read")),
      size_(file_.size()) {}

void InputFile::seek(std::uint64_t position) {
  position_ = position;
  used_ = buffer_.size();
}

void InputFile::read(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    if (used_ == buffer_.size()) {
      buffer_.resize(std::min<std::uint64_t>(kStreamBufferBytes, remaining()));
      buffer_.resize(file_.read(position_, buffer_));
      used_ = 0;
    }
    if (buffer_.empty()) {
      fail(ErrorCode::kStorageError, path(), " is cut short");
    }
    const std::size_t count = std::min(bytes.size(), buffer_.size() - used_);
    std::copy_n(&buffer_[used_], count, bytes.begin());
    bytes = bytes.subspan(count);
    used_ += count;
    position_ += count;
  }
}

ReplacementFile::ReplacementFile(const fs::path& path, Cancellation cancellation,
                                 const File* source, Author author)
    : path_(resolve_path(path, "write")),
      draft_path_(draft_path_for(path_, author)),
      file_(create_draft(path_, draft_path_, source != nullptr || platform::id_of(path_),
                         cancellation)) {
  try {
    const std::optional<File> old = File::open(path_, File::Access::kRead);
    if (old || source != nullptr) {
      file_.copy_permissions(old ? *old : *source, source);
    }
  } catch (const platform::FileError&) {  // NOLINT(bugprone-empty-catch): the file stays private.
  }
}

ReplacementFile::~ReplacementFile() {
  if (!draft_path_.empty()) {
    platform::remove(draft_path_);
  }
}

void ReplacementFile::remove_abandoned(const fs::path& path) {
  try {
    remove_if_unclaimed(draft_path_for(path, Author::kCall));
    remove_if_unclaimed(draft_path_for(path, Author::kBackground));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next replacement reports it.
  }
}

void ReplacementFile::write(std::span<const std::byte> bytes) {
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  if (buffer_.size() >= kStreamBufferBytes) {
    file_.write(flushed_, buffer_);
    flushed_ += buffer_.size();
    buffer_.clear();
  }
}

void ReplacementFile::sync() {
  if (!buffer_.empty()) {
    file_.write(flushed_, buffer_);
  }
  file_.sync();
}

bool ReplacementFile::rename(bool may_replace) {
  if (may_replace) {
    platform::replace(draft_path_, path_);
  } else if (!platform::rename_if_absent(draft_path_, path_)) {
    return false;
  }
  draft_path_.clear();
  return true;
}

void ReplacementFile::commit() {
  sync();
  rename(/*may_replace=*/true);
  platform::sync_folder(path_.parent_path());
}

}  // namespace nearfield::store
