#include "store/tables.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <utility>

#include "base/elements.h"
#include "base/errors.h"
#include "store/schema.h"

namespace nearfield::store {
namespace {

using Bytes = Tables::Bytes;

/// A chunk ends once it has this many bytes. It then still fits a core's cache.
constexpr std::size_t kChunkBytes = std::size_t{1} << 19;

void append(std::vector<std::byte>& chunk, Bytes bytes) {
  chunk.insert(chunk.end(), bytes.begin(), bytes.end());
}

void append_text(std::vector<std::byte>& chunk, std::string_view text) {
  const auto size = static_cast<std::uint32_t>(text.size());
  append(chunk, std::as_bytes(std::span(&size, 1)));
  append(chunk, std::as_bytes(std::span(text)));
}

/// Parses a chunk from front to back, checking bounds.
class Unpacker {
 public:
  Unpacker(const Tables& tables, Bytes rest) : tables_(tables), rest_(rest) {}

  [[nodiscard]] Bytes rest() const noexcept { return rest_; }
  [[nodiscard]] std::uint32_t number() {
    return load_element<std::uint32_t>(take(sizeof(std::uint32_t)).data());
  }
  [[nodiscard]] std::string_view text() {
    const Bytes bytes = take(number());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

 private:
  [[nodiscard]] Bytes take(std::size_t size) {
    if (size > rest_.size()) {
      tables_.fail_as_damaged("a chunk is shorter than it says");
    }
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  const Tables& tables_;
  Bytes rest_;
};

}  // namespace

Tables::Tables(Connection& connection, Cancellation& cancellation)
    : connection_(connection), cancellation_(cancellation) {
  std::optional<Header> header;
  read("header", 0, [&](std::uint64_t /*position*/, Bytes data) {
    header = decode_header(data);
    return 1;
  });
  if (!header) {
    fail_as_damaged("its header is missing or invalid");
  }
  header_ = *header;
  if (!could_hold(header_.rows * std::uint64_t{header_.settings.row_bytes()})) {
    fail_as_damaged(concat("it is too short for its ", header_.rows, " rows, so some are missing"));
  }
}

Tables::Tables(Connection& connection, Cancellation& cancellation, const Settings& settings)
    : connection_(connection), cancellation_(cancellation) {
  restart(settings);
}

void Tables::restart(const Settings& settings) {
  std::random_device chance;
  header_ = {.lineage = std::uint64_t{chance()} << 32 | chance(), .settings = settings};
  for (const char* table : tables_for(settings)) {
    connection_.execute(concat("DELETE FROM ", table));
  }
}

void Tables::check_structure() const {
  Statement check(connection_, "PRAGMA integrity_check(1)");
  const Bytes bytes = check.step() ? check.bytes(0) : Bytes{};
  const std::string_view verdict(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (verdict != "ok") {
    fail_as_damaged(concat("SQLite reports: ", verdict.substr(verdict.rfind('\n') + 1)));
  }
  if (!continue_from({.lineage = header_.lineage, .settings = header_.settings})) {
    fail_as_damaged("a chunk that its header lists is missing or has changed");
  }
}

bool Tables::continue_from(const Header& earlier) const {
  if (earlier.lineage != header_.lineage || earlier.settings != header_.settings) {
    return false;
  }
  Statement added(connection_,
                  "SELECT checksum FROM segments WHERE position >= ? UNION ALL "
                  "SELECT checksum FROM deletions WHERE position >= ?");
  added.bind(1, earlier.rows).bind(2, earlier.deletions);
  std::uint64_t history = earlier.history;
  while (added.step()) {
    history += added.integer(0);
  }
  return history == header_.history;
}

void Tables::write_header() { put("header", 0, encode_header(header_)); }

void Tables::add_rows(
    std::uint32_t rows, const std::function<RowTexts(std::uint32_t)>& texts,
    const std::function<void(std::uint32_t, std::uint32_t, std::byte*)>& copy_vectors) {
  const std::size_t row_bytes = header_.settings.row_bytes();
  std::vector<std::byte> chunk;
  while (header_.rows < rows) {
    std::uint32_t count = 0;
    chunk.resize(sizeof(count));
    for (; header_.rows + count < rows && chunk.size() + count * row_bytes < kChunkBytes; ++count) {
      const auto [id, metadata] = texts(header_.rows + count);
      append_text(chunk, id);
      append_text(chunk, metadata);
    }
    std::memcpy(chunk.data(), &count, sizeof(count));
    const std::size_t offset = chunk.size();
    chunk.resize(offset + count * row_bytes);
    copy_vectors(header_.rows, count, chunk.data() + offset);
    header_.history += put("segments", header_.rows, chunk);
    header_.rows += count;
  }
}

void Tables::read_rows(std::uint32_t first, const std::function<void(RowTexts)>& take_texts,
                       const std::function<void(Bytes, std::size_t)>& take_vectors) const {
  const std::size_t row_bytes = header_.settings.row_bytes();
  // Small writes make small chunks. Batch them, since a device is slow to take them one by one.
  std::vector<std::byte> gathered;
  const auto flush = [&] {
    if (!gathered.empty()) {
      take_vectors(gathered, gathered.size() / row_bytes);
      gathered.clear();
    }
  };
  const std::uint64_t end = read("segments", first, [&](std::uint64_t row, Bytes data) {
    Unpacker segment(*this, data);
    const std::uint32_t count = segment.number();
    for (std::uint32_t i = 0; i < count; ++i) {
      take_texts({.id = segment.text(), .metadata = segment.text()});
    }
    if (row + count > header_.rows || segment.rest().size() != count * row_bytes) {
      fail_as_damaged(concat("the segment at row ", row, " has the wrong size"));
    }
    if (segment.rest().size() < kChunkBytes / 2) {
      append(gathered, segment.rest());
    } else {
      flush();
      take_vectors(segment.rest(), count);
    }
    if (gathered.size() >= kChunkBytes) {
      flush();
    }
    return row + count;
  });
  flush();
  if (end != header_.rows) {
    fail_as_damaged(concat("its rows from ", end, " on are missing"));
  }
}

void Tables::add_deletions(std::span<const std::uint32_t> rows) {
  while (!rows.empty()) {
    const auto part = rows.first(std::min(rows.size(), kChunkBytes / sizeof(std::uint32_t)));
    header_.history += put("deletions", header_.deletions, std::as_bytes(part));
    header_.deletions += static_cast<std::uint32_t>(part.size());
    rows = rows.subspan(part.size());
  }
}

std::vector<std::uint32_t> Tables::read_deletions(std::uint32_t first) const {
  std::vector<std::uint32_t> rows;
  read("deletions", first, [&](std::uint64_t /*position*/, Bytes data) {
    for (Unpacker chunk(*this, data); !chunk.rest().empty();) {
      rows.push_back(chunk.number());
    }
    return first + rows.size();
  });
  if (first + rows.size() != header_.deletions ||
      std::ranges::any_of(rows, [&](std::uint32_t row) { return row >= header_.rows; })) {
    fail_as_damaged("its deletions do not agree with its header");
  }
  return rows;
}

void Tables::write_codebook(Bytes bytes) { put("codebook", 0, bytes); }

std::vector<std::byte> Tables::read_codebook() const {
  std::vector<std::byte> bytes;
  read("codebook", 0, [&](std::uint64_t /*position*/, Bytes data) {
    append(bytes, data);
    return bytes.size();
  });
  return bytes;
}

void Tables::write_graph(Bytes description, Bytes lists) {
  connection_.execute("DELETE FROM graph");
  if (!lists.empty()) {
    put("graph", 0, description);
  }
  for (std::size_t offset = 0; offset < lists.size(); offset += kChunkBytes) {
    put("graph", 1 + offset, lists.subspan(offset, std::min(kChunkBytes, lists.size() - offset)));
  }
}

bool Tables::has_graph() const { return Statement(connection_, "SELECT 1 FROM graph").step(); }

bool Tables::read_graph(const std::function<std::span<std::byte>(Bytes)>& prepare) const {
  std::span<std::byte> lists;
  try {
    const std::uint64_t end = read("graph", 0, [&](std::uint64_t position, Bytes data) {
      if (position == 0) {
        lists = prepare(data);
        return std::uint64_t{1};
      }
      if (position - 1 + data.size() > lists.size()) {
        fail_as_damaged("its graph is too long");
      }
      std::ranges::copy(data, lists.data() + position - 1);
      return position + data.size();
    });
    return !lists.empty() && end == 1 + lists.size();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kStorageError) {
      throw;
    }
    return false;
  }
}

bool Tables::could_hold(std::uint64_t bytes) const {
  const auto pragma = [&](const char* name) -> std::uint64_t {
    Statement value(connection_, concat("PRAGMA ", name));
    return value.step() ? value.integer(0) : 0;
  };
  return bytes <= pragma("page_count") * pragma("page_size");
}

void Tables::fail_as_damaged(std::string_view damage) const {
  fail(ErrorCode::kStorageError, name(), " is damaged: ", damage);
}

std::uint64_t Tables::put(std::string_view table, std::uint64_t position, Bytes data) {
  cancellation_.check();
  const std::uint64_t sum = checksum(table, position, data);
  Statement(connection_, concat("INSERT OR REPLACE INTO ", table, " VALUES (?, ?, ?)"))
      .bind(1, static_cast<std::int64_t>(position))
      .bind(2, static_cast<std::int64_t>(sum))
      .bind(3, data)
      .step();
  return sum;
}

std::uint64_t Tables::read(std::string_view table, std::uint64_t first,
                           const std::function<std::uint64_t(std::uint64_t, Bytes)>& take) const {
  Statement chunks(connection_, concat("SELECT checksum, data FROM ", table,
                                       " WHERE position >= ? ORDER BY position"));
  chunks.bind(1, static_cast<std::int64_t>(first));
  std::uint64_t position = first;
  while (chunks.step()) {
    cancellation_.check();
    // The position seeds the checksum, so this also detects a missing chunk.
    const Bytes data = chunks.bytes(1);
    if (static_cast<std::uint64_t>(chunks.integer(0)) != checksum(table, position, data)) {
      fail_as_damaged(
          concat("the checksum is wrong at position ", position, " of its table ", table));
    }
    position = take(position, data);
  }
  return position;
}

std::uint64_t Tables::checksum(std::string_view table, std::uint64_t position, Bytes data) const {
  const std::uint64_t seed = table == "header" ? position : header_.lineage + position;
  return XXH3_64bits_withSeed(data.data(), data.size(), seed);
}

}  // namespace nearfield::store
