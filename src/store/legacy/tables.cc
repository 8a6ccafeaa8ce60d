#include "store/legacy/tables.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "base/elements.h"
#include "base/errors.h"
#include "store/frames.h"
#include "store/schema.h"

namespace nearfield::store::legacy {
namespace {

constexpr std::string_view kSqliteSignature("SQLite format 3\0", 16);
constexpr std::size_t kFactorBytes = 8;
constexpr std::size_t kRowAlignment = 16;

void check_version(const Connection& connection, std::int64_t version) {
  if (version != 1 && version != 2) {
    fail_as_newer(connection.name(), concat("format ", version));
  }
}

/// Reads the file's first bytes only, since SQLite's recovery could change another program's
/// database.
void check_signature(Connection& connection) {
  std::array<char, kSignatureBytes> buffer{};
  const std::uint64_t size = connection.peek(std::as_writable_bytes(std::span(buffer)));
  const std::string_view start(buffer.data(), std::min<std::uint64_t>(size, buffer.size()));
  const auto fail_as = [&](const char* what) {
    fail(ErrorCode::kStorageError, connection.name(), " ", what);
  };
  if (start.empty()) {
    fail_as("is empty");
  }
  if (!kSqliteSignature.starts_with(start.substr(0, kSqliteSignature.size()))) {
    fail_as("is not a nearfield file");
  }
  if (start.size() < buffer.size()) {
    fail_as("is damaged: it is cut short");
  }
  if (!has_signature(start)) {
    fail_as("is another program's SQLite database, not a nearfield file");
  }
  std::uint32_t version = 0;
  for (const char byte : start.substr(60, sizeof(version))) {
    version = version << 8 | static_cast<unsigned char>(byte);
  }
  check_version(connection, version);
}

/// Rejects an altered table: a computed column, a constraint or a virtual table would run code from
/// the file.
void check_definition(Connection& connection, const char* table) {
  Statement others(connection,
                   concat("SELECT 1 FROM sqlite_master WHERE CAST(name AS TEXT) LIKE '", table,
                          "' AND CAST(sql AS TEXT) IS NOT 'CREATE TABLE ", table,
                          " (position INTEGER PRIMARY KEY, checksum INTEGER, data BLOB)'"));
  if (others.step()) {
    fail_as_damaged(connection.name(), concat("its table ", table, " has been altered"));
  }
}

void append(std::vector<std::byte>& out, Bytes bytes) {
  out.insert(out.end(), bytes.begin(), bytes.end());
}

}  // namespace

bool has_signature(std::string_view start) noexcept {
  return start.size() >= kSignatureBytes && start.starts_with(kSqliteSignature) &&
         start.substr(68, 4) == "NFLD";
}

Tables::Tables(const std::filesystem::path& path, Cancellation& cancellation)
    : connection_(std::make_unique<Connection>(path, Connection::Role::kReader)),
      cancellation_(cancellation) {
  check_signature(*connection_);
  connection_->execute("BEGIN");
  connection_->execute_with_retry("SELECT count(*) FROM sqlite_master", cancellation);
  check_version(*connection_, static_cast<std::int64_t>(number("PRAGMA user_version")));
  for (const char* table : {"header", "segments", "deletions", "graph", "codebook"}) {
    check_definition(*connection_, table);
  }

  std::size_t size = 0;
  Payload header = read_table("header", 0, 0, [&](std::uint64_t /*at*/, Bytes data, auto& /*out*/) {
    size = data.size();
    std::copy_n(data.begin(), std::min(size, sizeof(header_)),
                std::as_writable_bytes(std::span(&header_, 1)).begin());
    return 1;
  });
  if (!header.at_end() ||
      size != (header_.storage >= 2 ? sizeof(header_) : offsetof(Header, originals)) ||
      header_.rows > (header_.dim > 0 ? kMaxRows : 0) || header_.deletions > header_.rows ||
      (header_.code_bytes > 0 && header_.code_bytes <= kFactorBytes)) {
    fail_as_damaged("its header is missing or invalid");
  }
  if (header_.rows > 0 &&
      row_bytes() > number("PRAGMA page_count") * number("PRAGMA page_size") / header_.rows) {
    fail_as_damaged(concat("it is too short for its ", header_.rows, " rows, so some are missing"));
  }
}

std::uint64_t Tables::fingerprint() const { return checksum(bytes_of(header_), 0) | 1; }

std::size_t Tables::row_bytes() const noexcept {
  const bool has_halves = header_.storage >= 2 ? header_.originals == 1 : header_.storage == 1;
  return header_.code_bytes > 0 ? header_.code_bytes
                                : header_.dim * std::size_t{has_halves ? 2U : 4U};
}

std::uint64_t Tables::number(const std::string& sql) const {
  Statement statement(*connection_, sql);
  return statement.step() ? statement.integer(0) : 0;
}

bool Tables::has(FrameType type) const {
  switch (type) {
    case FrameType::kCodebook:
      return header_.storage >= 2 && (header_.rows > 0 || header_.code_bytes > 0);
    case FrameType::kCodes:
    case FrameType::kFactors:
      return header_.code_bytes > 0;
    case FrameType::kVectors:
      return header_.code_bytes == 0;
    case FrameType::kGraph:
      return number("SELECT 1 FROM graph") != 0;
    default:
      return type <= FrameType::kTombstones;
  }
}

Payload Tables::read(FrameType type) const {
  const auto length_of = [&](const char* table) {
    return number(concat("SELECT sum(length(data)) FROM ", table));
  };
  if (!has(type)) {
    return {name(), 0, nullptr};
  }
  switch (type) {
    case FrameType::kSchema: {
      // These formats stored the default as its value.
      const std::uint32_t ef_search = header_.ef_search == 50 ? 0 : header_.ef_search;
      const auto schema = std::make_shared<std::vector<std::byte>>(encode_schema(SchemaNumbers{
          0, header_.dim, header_.metric, header_.storage, header_.originals, header_.subspaces,
          header_.m, header_.ef_construction, ef_search, header_.seed}));
      return {name(), schema->size(),
              [schema, rest = Bytes(*schema)]() mutable { return std::exchange(rest, {}); }};
    }
    case FrameType::kRecords:
      return read_segments(0, 0, 0);
    case FrameType::kVectors:
      return read_segments(0, row_bytes(), round_up(row_bytes(), kRowAlignment));
    case FrameType::kCodes: {
      const std::size_t size = row_bytes() - kFactorBytes;
      return read_segments(0, size, round_up(size, kRowAlignment));
    }
    case FrameType::kFactors:
      return read_segments(row_bytes() - kFactorBytes, kFactorBytes, kFactorBytes);
    case FrameType::kTombstones: {
      const std::uint64_t size = length_of("deletions");
      if (size != header_.deletions * sizeof(std::uint32_t)) {
        fail_as_damaged("its deletions do not agree with its header");
      }
      return read_table("deletions", size, 0, [](std::uint64_t at, Bytes data, auto& out) {
        append(out, data);
        return at + data.size() / sizeof(std::uint32_t);
      });
    }
    default: {
      const bool is_graph = type == FrameType::kGraph;
      const char* table = is_graph ? "graph" : "codebook";
      return read_table(table, length_of(table), 0, [=](std::uint64_t at, Bytes data, auto& out) {
        append(out, data);
        return is_graph && at == 0 ? 1 : at + data.size();
      });
    }
  }
}

Payload Tables::read_segments(std::size_t first, std::size_t size, std::size_t stride) const {
  const std::uint64_t total = size > 0 ? header_.rows * std::uint64_t{stride}
                                       : number("PRAGMA page_count") * number("PRAGMA page_size");
  const auto convert = [=, this](std::uint64_t row, Bytes data, std::vector<std::byte>& out) {
    Bytes rest = data;
    const auto take = [&](std::size_t count) {
      if (count > rest.size()) {
        fail_as_damaged("a chunk is shorter than it says");
      }
      return std::exchange(rest, rest.subspan(count)).data();
    };
    const auto take_number = [&] { return load_element<std::uint32_t>(take(4)); };
    const std::uint64_t count = take_number();
    for (std::uint64_t text = 0; text < 2 * count; ++text) {
      take(take_number());
    }
    if (row + count > header_.rows || rest.size() != count * row_bytes()) {
      fail_as_damaged(concat("the segment at row ", row, " has the wrong size"));
    }
    if (size == 0) {
      append(out, data.first(data.size() - rest.size()).subspan(4));
    } else {
      out.resize(count * stride);
      for (std::size_t i = 0; i < count; ++i) {
        std::memcpy(&out[i * stride], &rest[i * row_bytes() + first], size);
      }
    }
    return row + count;
  };
  return read_table("segments", total, header_.rows, convert);
}

Payload Tables::read_table(const char* table, std::uint64_t size, std::uint64_t end,
                           Convert convert) const {
  const auto chunks = std::make_shared<Statement>(
      *connection_,
      concat("SELECT checksum, data FROM ", table, " WHERE position >= 0 ORDER BY position"));
  return {name(), size,
          [=, this, convert = std::move(convert), position = std::uint64_t{0},
           out = std::vector<std::byte>()]() mutable -> Bytes {
            out.clear();
            while (out.empty() && chunks->step()) {
              cancellation_.check();
              // The position seeds the checksum, so this also detects a missing chunk.
              const Bytes data = chunks->bytes(1);
              const std::uint64_t seed =
                  position + (std::string_view(table) == "header" ? 0 : header_.lineage);
              if (static_cast<std::uint64_t>(chunks->integer(0)) != checksum(data, seed)) {
                fail_as_damaged(concat("the checksum is wrong at position ", position,
                                       " of its table ", table));
              }
              position = convert(position, data, out);
            }
            if (out.empty() && position < end) {
              fail_as_damaged(concat("its rows from ", position, " on are missing"));
            }
            return out;
          }};
}

void Tables::verify_rest() const {
  Statement check(*connection_, "PRAGMA integrity_check(1)");
  const Bytes bytes = check.step() ? check.bytes(0) : Bytes{};
  const std::string_view verdict(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (verdict != "ok") {
    fail_as_damaged(concat("SQLite reports: ", verdict.substr(verdict.rfind('\n') + 1)));
  }
  Statement sums(*connection_,
                 "SELECT checksum FROM segments UNION ALL SELECT checksum FROM deletions");
  std::uint64_t history = 0;
  while (sums.step()) {
    history += sums.integer(0);
  }
  if (history != header_.history) {
    fail_as_damaged("a chunk that its header lists is missing or has changed");
  }
}

}  // namespace nearfield::store::legacy
