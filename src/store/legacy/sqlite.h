// SQLite's handles, with their failures as Errors that name the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "base/cancellation.h"
#include "base/process.h"

struct sqlite3;
struct sqlite3_stmt;

namespace nearfield::store::legacy {

/// For one thread at a time. A forked child must not use it, but may destroy it.
class Connection {
 public:
  /// A reader changes the file only to roll back a transaction that a crash cut short, and works
  /// without write permission. It never checkpoints or removes the log: a writer that has lost
  /// SQLite's locks may still be using it.
  enum class Role : std::uint8_t { kReader, kWriter };

  /// Opens an existing file, and reads nothing yet. `path` is absolute.
  Connection(const std::filesystem::path& path, Role role);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] const std::filesystem::path& name() const noexcept { return name_; }
  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != fork_generation(); }

  /// Throws kStorageError, or kBusy if another connection holds a lock.
  void execute(const std::string& sql);
  /// Like `execute`, but retries while another connection holds a lock. `sql` must be idempotent.
  void execute_with_retry(const std::string& sql, Cancellation& cancellation);

  /// Reads the file's first bytes as they are, with zeros past its end, and returns its size.
  /// Unlike a statement, it cannot change the file.
  std::uint64_t peek(std::span<std::byte> bytes);

  /// Whether the last statement failed because the file is damaged.
  [[nodiscard]] bool has_met_damage() const noexcept;

 private:
  friend class Statement;

  /// Returns `code` if it means success, and throws otherwise.
  int check(int code) const;

  std::filesystem::path name_;
  unsigned generation_ = fork_generation();
  sqlite3* handle_ = nullptr;
};

class Statement {
 public:
  Statement(Connection& connection, const std::string& sql);

  /// Returns whether there is a row.
  bool step();

  /// Columns count from 0. The bytes last until the next step.
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::span<const std::byte> bytes(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const noexcept;
  };

  Connection& connection_;
  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
};

}  // namespace nearfield::store::legacy
