#pragma once

#include <sqlite3.h>

#include <functional>
#include <map>
#include <string>

namespace nearfield::test {

/// An SQLite VFS for fault injection, in use for as long as it lives. It can fail any write,
/// truncation or sync, and knows what each file would hold after a power cut.
class FaultyDisk {
 public:
  struct File {
    std::string written;
    std::string synced;
  };

  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  /// Called before each write, truncation, sync and deletion. If it returns false, the operation
  /// fails.
  std::function<bool()> permit = [] { return true; };

  /// By path. What a file held when it was first opened counts as synced.
  std::map<std::string, File> files;

 private:
  friend struct FaultyFile;

  sqlite3_vfs* real_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs_ = *real_;
};

}  // namespace nearfield::test
