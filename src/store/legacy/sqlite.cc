#include "store/legacy/sqlite.h"

#include <sqlite3.h>

#include <chrono>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/errors.h"

namespace nearfield::store::legacy {
namespace {

constexpr auto kLongestWait = std::chrono::minutes(2);

sqlite3_file* file_of(sqlite3* handle) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file;
}

/// The files of the open connections.
///
/// SQLite shares a file's locks among all of a process's connections, and a forked child inherits
/// that bookkeeping but not the locks. So before a child opens anything, it closes the inherited
/// files directly, bypassing their connections. sqlite3_close could roll back the parent's
/// transaction.
class OpenFiles {
 public:
  [[nodiscard]] static OpenFiles& instance() {
    static OpenFiles& files = *new OpenFiles;
    return files;
  }

  void add(sqlite3_file* file) {
    const std::scoped_lock lock(fork_safe_mutex(this));
    generations_[file] = fork_generation();
  }

  void remove(sqlite3_file* file) {
    const std::scoped_lock lock(fork_safe_mutex(this));
    generations_.erase(file);
  }

  void close_inherited() {
    const std::scoped_lock lock(fork_safe_mutex(this));
    std::erase_if(generations_, [](const auto& entry) {
      const auto [file, generation] = entry;
      if (generation == fork_generation()) {
        return false;
      }
      if (file->pMethods->iVersion >= 2 && file->pMethods->xShmUnmap != nullptr) {
        file->pMethods->xShmUnmap(file, 0);
      }
      file->pMethods->xClose(file);
      return true;
    });
  }

 private:
  std::map<sqlite3_file*, unsigned> generations_;
};

}  // namespace

Connection::Connection(const std::filesystem::path& path, Role role) : name_(path) {
  OpenFiles::instance().close_inherited();
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
  try {
    const std::u8string utf8 = path.u8string();
    check(sqlite3_open_v2(reinterpret_cast<const char*>(utf8.c_str()), &handle_, flags, nullptr));
    // A file must not bring code of its own.
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, role == Role::kReader ? 1 : 0,
                      nullptr);
    OpenFiles::instance().add(file_of(handle_));
  } catch (...) {
    sqlite3_close(handle_);
    throw;
  }
}

Connection::~Connection() {
  if (!is_inherited()) {
    OpenFiles::instance().remove(file_of(handle_));
    sqlite3_close(handle_);
  }
}

int Connection::check(int code) const {
  switch (code) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
      return code;
    case SQLITE_NOMEM:
      fail(ErrorCode::kOutOfMemory, "the host is out of memory");
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
      fail(ErrorCode::kBusy, name_, " is locked by another program");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:  // The SQL is fixed, so the tables must be wrong.
      fail(ErrorCode::kStorageError, name_, " is damaged: ", sqlite3_errmsg(handle_));
    default:
      break;
  }
  const int cause =
      code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(handle_) : 0;
  fail(ErrorCode::kStorageError, "cannot use ", name_, ": ",
       cause != 0 ? std::generic_category().message(cause) : sqlite3_errstr(code));
}

void Connection::execute(const std::string& sql) {
  check(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::execute_with_retry(const std::string& sql, Cancellation& cancellation) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  // SQLite's busy handler keeps a pending lock while it waits, so new readers cannot starve it.
  sqlite3_busy_timeout(handle_, 50);
  int code = SQLITE_BUSY;
  while ((code = sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr)) == SQLITE_BUSY &&
         std::chrono::steady_clock::now() < deadline) {
    cancellation.check();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  check(code);
}

// Reads through SQLite's handle: closing any other descriptor of the file would drop the POSIX
// locks of every connection.
std::uint64_t Connection::peek(std::span<std::byte> bytes) {
  sqlite3_file* file = file_of(handle_);
  sqlite3_int64 size = 0;
  check(file->pMethods->xFileSize(file, &size) & 0xFF);
  const int code = file->pMethods->xRead(file, bytes.data(), static_cast<int>(bytes.size()), 0);
  check(code == SQLITE_IOERR_SHORT_READ ? SQLITE_OK : code & 0xFF);
  return size;
}

bool Connection::has_met_damage() const noexcept {
  const int code = sqlite3_errcode(handle_);
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

void Statement::Finalize::operator()(sqlite3_stmt* statement) const noexcept {
  sqlite3_finalize(statement);
}

Statement::Statement(Connection& connection, const std::string& sql) : connection_(connection) {
  sqlite3_stmt* statement = nullptr;
  connection.check(sqlite3_prepare_v2(connection.handle_, sql.c_str(), -1, &statement, nullptr));
  handle_.reset(statement);
}

bool Statement::step() { return connection_.check(sqlite3_step(handle_.get())) == SQLITE_ROW; }

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle_.get(), column);
}

std::span<const std::byte> Statement::bytes(int column) const {
  const auto* data = static_cast<const std::byte*>(sqlite3_column_blob(handle_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

}  // namespace nearfield::store::legacy
