// A file has a write-ahead log only while it has a writer. Without one it can be read from a
// read-only folder, and readers leave no side files behind.
#include "store/database.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <system_error>

#include "base/errors.h"
#include "store/files.h"
#include "store/schema.h"

namespace nearfield::store {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLogSuffixes{"-wal", "-shm", "-journal"};
constexpr const char* kEndLogging = "PRAGMA journal_mode = DELETE";

fs::path beside(fs::path path, const char* suffix) { return path += suffix; }

std::uint64_t size_or_zero(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

bool has_logs(const fs::path& path) {
  return std::ranges::any_of(
      kLogSuffixes, [&](const char* suffix) { return size_or_zero(beside(path, suffix)) > 0; });
}

Header read_last_commit(Connection& connection, Cancellation& cancellation, const Reading& load) {
  check_signature(connection);
  connection.execute("BEGIN");
  connection.execute_with_retry("SELECT count(*) FROM sqlite_master", cancellation);
  check_schema(connection);
  const Tables tables(connection, cancellation);
  load(tables);
  tables.end_reading();
  return tables.header();
}

/// Removes the side files before `path` is replaced: SQLite would apply a log left by a crash to
/// the new file. The log may hold the old file's last commits, so it is first checkpointed into the
/// old file, unless that is damaged.
void retire_logs(const fs::path& path, Cancellation& cancellation) {
  if (size_or_zero(path) > 0 && has_logs(path)) {
    Connection old(path, Connection::Role::kWriter, path);
    try {
      old.execute_with_retry(kEndLogging, cancellation);
    } catch (const Error&) {
      if (!old.has_met_damage()) {
        throw;
      }
    }
  }
  for (const char* suffix : kLogSuffixes) {
    std::error_code error;
    if (fs::remove(beside(path, suffix), error); error) {
      fail(ErrorCode::kStorageError, "cannot remove ", beside(path, suffix), ": ", error.message());
    }
  }
}

/// The caller has the lock.
void replace_locked(const fs::path& path, const Settings& settings, Cancellation& cancellation,
                    const Writing& fill) {
  ReplacementFile file(path, ReplacementFile::Makers::kOnlyThis);
  {
    Connection connection(file.side_path(), Connection::Role::kWriter, path);
    connection.execute("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    create_schema(connection, settings);
    connection.execute("BEGIN");
    Tables tables(connection, cancellation, settings);
    fill(tables);
    tables.write_header();
    connection.execute("COMMIT");
  }
  retire_logs(path, cancellation);
  file.commit();
}

}  // namespace

Writer::Writer(const fs::path& path, const Settings& settings, Cancellation& cancellation,
               const Reading& load)
    : path_(resolve_path(path, "open")), lock_(path_) {
  std::error_code error;
  const bool is_blank = fs::file_size(path_, error) == 0 && !has_logs(path_);
  if (is_blank || error == std::errc::no_such_file_or_directory) {
    replace_locked(path_, settings, cancellation, [](Tables& /*tables*/) {});
  }
  connection_.emplace(path_, Connection::Role::kWriter, path_);
  header_ = read_last_commit(*connection_, cancellation, load);
  connection_->execute_with_retry(
      "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF;"
      "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 256;"
      "PRAGMA journal_size_limit = 33554432",
      cancellation);
}

Writer::~Writer() {
  if (connection_->is_inherited() || connection_->has_moved()) {
    return;
  }
  try {
    const Interrupt none;
    Cancellation time_limit(std::chrono::seconds(5), none);
    connection_->execute_with_retry(kEndLogging, time_limit);
  } catch (const std::exception&) {
    // The log stays until the next writer opens the file. No commit is lost.
    empty_log();
  }
}

void Writer::write(Cancellation& cancellation, const Writing& work) {
  if (connection_->has_moved()) {
    fail(ErrorCode::kStorageError, path_, " was removed or replaced while it was open");
  }
  const std::uint64_t lineage = header_.lineage;
  try {
    connection_->execute("BEGIN IMMEDIATE");
    Tables tables(*connection_, cancellation);
    if (tables.header() != header_) {
      fail(ErrorCode::kStorageError, path_,
           " was changed by another program while it was open; open it again");
    }
    work(tables);
    tables.write_header();
    connection_->execute("COMMIT");
    header_ = tables.header();
  } catch (...) {
    connection_->try_execute("ROLLBACK");
    // A commit whose sync failed is still in the log, where recovery from a crash would find it.
    empty_log();
    throw;
  }
  if (header_.lineage != lineage) {
    empty_log();  // After a rewrite, the log is as large as the file.
  }
}

void Writer::empty_log() noexcept { connection_->try_execute("PRAGMA wal_checkpoint(TRUNCATE)"); }

void read_database(const fs::path& path, Cancellation& cancellation, const Reading& load) {
  const fs::path resolved = resolve_path(path, "open");
  Connection connection(resolved, Connection::Role::kReader, resolved);
  read_last_commit(connection, cancellation, load);
}

void replace_database(const fs::path& path, const Settings& settings, Cancellation& cancellation,
                      const Writing& fill) {
  const fs::path resolved = resolve_path(path, "write");
  const WriterLock lock(resolved);
  replace_locked(resolved, settings, cancellation, fill);
}

std::uint64_t database_bytes(const fs::path& path) {
  std::uint64_t bytes = size_or_zero(path);
  for (const char* suffix : kLogSuffixes) {
    bytes += size_or_zero(beside(path, suffix));
  }
  return bytes;
}

}  // namespace nearfield::store
