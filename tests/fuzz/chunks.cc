#include "chunks.h"

#include <sqlite3.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <span>

#include "target.h"

namespace nearfield::fuzz {
namespace {

constexpr std::array kTables{"header", "segments", "deletions", "graph", "codebook"};

using Connection = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;
using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

Connection connect(const std::filesystem::path& path, int flags) {
  sqlite3* handle = nullptr;
  sqlite3_open_v2(path.c_str(), &handle, flags, nullptr);
  return {handle, sqlite3_close};
}

/// Null if the statement names a missing table.
Statement prepare(const Connection& connection, const std::string& sql) {
  sqlite3_stmt* handle = nullptr;
  sqlite3_prepare_v2(connection.get(), sql.c_str(), -1, &handle, nullptr);
  return {handle, sqlite3_finalize};
}

void execute(const Connection& connection, const std::string& sql) {
  require(sqlite3_exec(connection.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK,
          "SQLite runs a statement");
}

/// With zeros for what the data lacks.
template <class Number>
Number first_number(std::string data) {
  Number number = 0;
  data.resize(sizeof(number));
  std::memcpy(&number, data.data(), sizeof(number));
  return number;
}

/// Adds chunks to a file, by the rules of docs/reference/old-file-formats.md.
class Sealer {
 public:
  Sealer(const Connection& connection, std::string_view header)
      : connection_(connection), header_(header), lineage_(first_number<std::uint64_t>(header_)) {}

  void add(const std::string& table, std::string_view data) {
    std::uint64_t& position = positions_[table];
    const std::uint64_t checksum = put(table, position, lineage_ + position, data);
    if (table == "segments") {
      position += first_number<std::uint32_t>(std::string(data));
      history_ += checksum;
    } else if (table == "deletions") {
      position += data.size() / sizeof(std::uint32_t);
      history_ += checksum;
    } else {
      position += table == "graph" && position == 0 ? 1 : data.size();
    }
  }

  void finish() {
    if (header_.size() >= sizeof(lineage_) + sizeof(history_)) {
      std::memcpy(&header_[sizeof(lineage_)], &history_, sizeof(history_));
    }
    put("header", 0, 0, header_);
  }

 private:
  std::uint64_t put(const std::string& table, std::uint64_t position, std::uint64_t seed,
                    std::string_view data) {
    const std::uint64_t checksum = XXH3_64bits_withSeed(data.data(), data.size(), seed);
    const Statement insert =
        prepare(connection_, "INSERT OR REPLACE INTO " + table + " VALUES (?, ?, ?)");
    sqlite3_bind_int64(insert.get(), 1, static_cast<std::int64_t>(position));
    sqlite3_bind_int64(insert.get(), 2, static_cast<std::int64_t>(checksum));
    sqlite3_bind_blob64(insert.get(), 3, data.data(), data.size(), nullptr);
    require(sqlite3_step(insert.get()) == SQLITE_DONE, "SQLite stores a chunk");
    return checksum;
  }

  const Connection& connection_;
  std::string header_;
  std::uint64_t lineage_;
  std::uint64_t history_ = 0;
  std::map<std::string, std::uint64_t> positions_;
};

}  // namespace

std::string unseal_chunks(const std::filesystem::path& path) {
  const Connection connection = connect(path, SQLITE_OPEN_READONLY);
  std::string chunks;
  for (const std::string table : kTables) {
    const Statement rows = prepare(connection, "SELECT data FROM " + table + " ORDER BY position");
    while (rows && sqlite3_step(rows.get()) == SQLITE_ROW) {
      const auto* data = static_cast<const char*>(sqlite3_column_blob(rows.get(), 0));
      chunks.append(kChunkMark).append(1, table.front());
      chunks.append(data, sqlite3_column_bytes(rows.get(), 0));
    }
  }
  return chunks;
}

void seal_chunks(std::string_view chunks, const std::filesystem::path& path) {
  const Connection connection = connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  execute(connection,
          "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = MEMORY;"
          "PRAGMA synchronous = OFF; BEGIN; PRAGMA application_id = 0x4E464C44;"
          "PRAGMA user_version = 2");
  for (const std::string table : kTables) {
    execute(connection, "CREATE TABLE " + table +
                            " (position INTEGER PRIMARY KEY, checksum INTEGER, data BLOB)");
  }
  const std::vector<std::string_view> parts = split(chunks, kChunkMark);
  const auto header =
      std::ranges::find_if(parts, [](std::string_view part) { return part.starts_with('h'); });
  Sealer sealer(connection, header != parts.end() ? header->substr(1) : "");
  for (const char* table : std::span(kTables).subspan(1)) {
    for (const std::string_view part : parts) {
      if (part.starts_with(*table)) {
        sealer.add(table, part.substr(1));
      }
    }
  }
  sealer.finish();
  execute(connection, "COMMIT");
}

void run_sql(const std::filesystem::path& path, const std::string& sql) {
  execute(connect(path, SQLITE_OPEN_READWRITE), sql);
}

}  // namespace nearfield::fuzz
