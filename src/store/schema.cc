#include "store/schema.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/errors.h"

namespace nearfield::store {
namespace {

constexpr std::uint32_t kApplicationId = 0x4E46'4C44;  // "NFLD"
/// A file has the later format only if its storage is compressed.
constexpr std::uint32_t kPlainFormat = 1;
constexpr std::uint32_t kCompressedFormat = 2;
constexpr std::array kTables{"header", "segments", "deletions", "graph", "codebook"};

std::string definition_of(const char* table) {
  return concat("CREATE TABLE ", table,
                " (position INTEGER PRIMARY KEY, checksum INTEGER, data BLOB)");
}

/// Rejects an altered table: a computed column, a constraint or a virtual table would run code from
/// the file.
void check_definition(Connection& connection, const char* table) {
  Statement others(connection,
                   concat("SELECT 1 FROM sqlite_master WHERE CAST(name AS TEXT) LIKE '", table,
                          "' AND CAST(sql AS TEXT) IS NOT '", definition_of(table), "'"));
  if (others.step()) {
    fail(ErrorCode::kStorageError, connection.name(), " is damaged: its table ", table,
         "  has been altered");
  }
}

void check_version(const Connection& connection, std::int64_t version) {
  if (version != kPlainFormat && version != kCompressedFormat) {
    fail(ErrorCode::kStorageError, connection.name(), " has format ", version,
         ", but this version of nearfield reads only formats ", kPlainFormat, " and ",
         kCompressedFormat, "; a newer one may read it");
  }
}

}  // namespace

std::span<const char* const> tables_for(const Settings& settings) {
  return std::span(kTables).first(kTables.size() - (settings.quantized ? 0 : 1));
}

void create_schema(Connection& connection, const Settings& settings) {
  connection.execute(concat("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; BEGIN;",
                            "PRAGMA application_id = ", kApplicationId, "; PRAGMA user_version = ",
                            settings.quantized ? kCompressedFormat : kPlainFormat));
  for (const char* table : tables_for(settings)) {
    connection.execute(definition_of(table));
  }
  connection.execute("COMMIT");
}

void check_signature(Connection& connection) {
  constexpr std::string_view kMagic("SQLite format 3\0", 16);
  std::array<char, 100> start{};
  const std::uint64_t size = connection.peek(std::as_writable_bytes(std::span(start)));
  const auto number_at = [&](std::size_t offset) {
    std::uint32_t number = 0;
    for (const char byte : std::span(start).subspan(offset, sizeof(number))) {
      number = number << 8 | static_cast<unsigned char>(byte);
    }
    return number;
  };
  const auto fail_as = [&](const auto&... what) {
    fail(ErrorCode::kStorageError, connection.name(), " ", what...);
  };
  if (size == 0) {
    fail_as("is empty");
  }
  if (!kMagic.starts_with({start.data(), std::min<std::size_t>(size, kMagic.size())})) {
    fail_as("is not a nearfield file");
  }
  if (size < start.size()) {
    fail_as("is damaged: it is cut short");
  }
  if (number_at(68) != kApplicationId) {
    fail_as("is another program's SQLite database, not a nearfield file");
  }
  check_version(connection, number_at(60));
}

void check_schema(Connection& connection) {
  Statement version(connection, "PRAGMA user_version");
  check_version(connection, version.step() ? version.integer(0) : 0);
  for (const char* table : kTables) {
    check_definition(connection, table);
  }
}

}  // namespace nearfield::store
