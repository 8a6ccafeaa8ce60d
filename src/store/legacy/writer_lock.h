// The side files of formats 1 and 2, which must be out of the way before such a file is replaced.
#pragma once

#include <cstdint>
#include <filesystem>

#include "base/cancellation.h"
#include "base/platform/file.h"
#include "base/process.h"

namespace nearfield::store::legacy {

/// The lock that the writers of those formats hold on `PATH-lock`.
class WriterLock {
 public:
  /// Throws kBusy if another process has it.
  explicit WriterLock(const std::filesystem::path& path);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

 private:
  std::filesystem::path side_path_;
  unsigned generation_ = fork_generation();
  platform::File file_;
};

/// The size of SQLite's logs beside the file.
[[nodiscard]] std::uint64_t log_bytes(const std::filesystem::path& path);

/// Checkpoints the logs into the file, unless that is damaged, and removes them. The file then
/// holds its last commits by itself, in case it is not replaced after all. Needs the WriterLock.
void retire_logs(const std::filesystem::path& path, Cancellation& cancellation);

}  // namespace nearfield::store::legacy
