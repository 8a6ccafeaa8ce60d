#pragma once

#include <filesystem>

#include "base/process.h"

namespace nearfield::store {

/// The exclusive right to write one file, among all threads and processes. A forked child does not
/// inherit it.
///
/// Takes `flock` on an empty side file. SQLite's own lock lasts only for a transaction, and is a
/// POSIX lock, which a process loses when it closes any descriptor of the file, as by copying it.
class WriterLock {
 public:
  /// `path` must come from resolve_path. Throws kBusy or kStorageError.
  explicit WriterLock(const std::filesystem::path& path);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

 private:
  std::filesystem::path side_path_;
  unsigned generation_ = fork_generation();
  int descriptor_ = -1;
};

}  // namespace nearfield::store
