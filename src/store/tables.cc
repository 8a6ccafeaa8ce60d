#include "store/tables.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <random>
#include <string>
#include <utility>

#include "base/elements.h"
#include "base/errors.h"

namespace nearfield::store {
namespace {

using Bytes = Tables::Bytes;

constexpr std::uint32_t kApplicationId = 0x4E46'4C44;  // "NFLD"
/// A file has the later format only if its storage is compressed.
constexpr std::uint32_t kPlainFormat = 1;
constexpr std::uint32_t kCompressedFormat = 2;
constexpr std::array kTables{"header", "segments", "deletions", "graph", "codebook"};

std::span<const char* const> tables_for(const Settings& settings) {
  return std::span(kTables).first(kTables.size() - (settings.quantized ? 0 : 1));
}

/// A chunk ends once it has this many bytes. It then still fits a core's cache.
constexpr std::size_t kChunkBytes = std::size_t{1} << 19;

static_assert(std::endian::native == std::endian::little);

/// The file's codes are positions in these.
constexpr std::array kMetrics{Metric::kCosine, Metric::kDot, Metric::kEuclidean};
constexpr std::array kStorages{Storage::kF32, Storage::kF16, Storage::kInt8, Storage::kPq,
                               Storage::kBit};
constexpr std::array kOriginals{Originals::kHost, Originals::kDevice, Originals::kNone};

struct StoredHeader {
  std::uint64_t lineage;
  std::uint64_t history;
  std::uint32_t rows;
  std::uint32_t deletions;
  std::uint32_t dim;
  std::uint32_t metric;
  std::uint32_t storage;
  std::uint32_t m;  ///< 0 for a flat index.
  std::uint32_t ef_construction;
  std::uint32_t ef_search;
  std::uint64_t seed;
  // The plain format ends here.
  std::uint32_t originals;
  std::uint32_t subspaces;
  std::uint32_t record_bytes;
  std::uint32_t zero;

  [[nodiscard]] bool is_compressed() const { return storage >= 2; }
  [[nodiscard]] std::size_t size() const { return is_compressed() ? 72 : 56; }
};
static_assert(sizeof(StoredHeader) == 72);

template <class Range, class Value>
std::uint32_t code_of(const Range& choices, Value value) {
  return static_cast<std::uint32_t>(std::ranges::find(choices, value) - choices.begin());
}

bool is_possible(const StoredHeader& header) {
  const bool has_index = header.m == 0 || (header.m >= 2 && header.m <= kMaxM &&
                                           header.ef_construction - 1 < kMaxEfConstruction &&
                                           header.ef_search - 1 < kMaxRows);
  const bool has_storage =
      header.storage < kStorages.size() && header.originals < kOriginals.size() &&
      header.subspaces <=
          (kStorages[header.storage] != Storage::kPq ? 0 : (header.dim > 0 ? header.dim : kMaxDim));
  return has_index && has_storage && header.metric < kMetrics.size() && header.dim <= kMaxDim &&
         header.rows <= (header.dim > 0 ? kMaxRows : 0) && header.deletions <= header.rows;
}

void check_version(const Connection& connection, std::int64_t version) {
  if (version != kPlainFormat && version != kCompressedFormat) {
    fail(ErrorCode::kStorageError, connection.name(), " has format ", version,
         ", but this version of nearfield reads only formats ", kPlainFormat, " and ",
         kCompressedFormat, "; a newer one may read it");
  }
}

void append(std::vector<std::byte>& chunk, Bytes bytes) {
  chunk.insert(chunk.end(), bytes.begin(), bytes.end());
}

void append_text(std::vector<std::byte>& chunk, std::string_view text) {
  const auto size = static_cast<std::uint32_t>(text.size());
  append(chunk, std::as_bytes(std::span(&size, 1)));
  append(chunk, std::as_bytes(std::span(text)));
}

/// Takes a chunk apart from the front.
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

void Tables::create(Connection& connection, const Settings& settings) {
  connection.execute(concat("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; BEGIN;",
                            "PRAGMA application_id = ", kApplicationId, "; PRAGMA user_version = ",
                            settings.quantized ? kCompressedFormat : kPlainFormat));
  for (const char* table : tables_for(settings)) {
    connection.execute(concat("CREATE TABLE ", table,
                              " (position INTEGER PRIMARY KEY, checksum INTEGER, data BLOB)"));
  }
  connection.execute("COMMIT");
}

void Tables::check_signature(Connection& connection) {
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

void Tables::check_format(Connection& connection) {
  Statement version(connection, "PRAGMA user_version");
  check_version(connection, version.step() ? version.integer(0) : 0);
}

Tables::Tables(Connection& connection, Cancellation& cancellation)
    : connection_(connection), cancellation_(cancellation) {
  std::optional<StoredHeader> stored;
  read("header", 0, [&](std::uint64_t /*position*/, Bytes data) {
    std::array<std::byte, sizeof(StoredHeader)> padded{};
    std::copy_n(data.begin(), std::min(data.size(), padded.size()), padded.begin());
    if (const auto header = load_element<StoredHeader>(padded.data());
        data.size() == header.size()) {
      stored = header;
    }
    return 1;
  });
  if (!stored || !is_possible(*stored)) {
    fail_as_damaged("its header is missing or impossible");
  }
  header_ = {.lineage = stored->lineage,
             .history = stored->history,
             .settings = {stored->dim, kMetrics[stored->metric], kStorages[stored->storage]},
             .rows = stored->rows,
             .deletions = stored->deletions};
  if (stored->is_compressed()) {
    header_.settings.quantized =
        Quantized{header_.settings.storage, kOriginals[stored->originals], stored->subspaces};
    header_.settings.record_bytes = stored->record_bytes;
  }
  if (stored->m > 0) {
    header_.settings.hnsw =
        Hnsw{stored->m, stored->ef_construction, stored->ef_search, stored->seed};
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

void Tables::write_header() {
  const Settings& settings = header_.settings;
  const Hnsw hnsw = settings.hnsw.value_or(Hnsw{0, 0, 0, 0});
  const Quantized quantized = settings.quantized.value_or(Quantized{});
  const StoredHeader stored{.lineage = header_.lineage,
                            .history = header_.history,
                            .rows = header_.rows,
                            .deletions = header_.deletions,
                            .dim = settings.dim,
                            .metric = code_of(kMetrics, settings.metric),
                            .storage = code_of(kStorages, settings.storage),
                            .m = static_cast<std::uint32_t>(hnsw.m),
                            .ef_construction = static_cast<std::uint32_t>(hnsw.ef_construction),
                            .ef_search = static_cast<std::uint32_t>(hnsw.ef_search),
                            .seed = hnsw.seed,
                            .originals = code_of(kOriginals, quantized.originals),
                            .subspaces = static_cast<std::uint32_t>(quantized.subspaces),
                            .record_bytes = settings.record_bytes,
                            .zero = 0};
  put("header", 0, std::as_bytes(std::span(&stored, 1)).first(stored.size()));
}

void Tables::add_rows(
    std::uint32_t rows, const std::function<RowTexts(std::uint32_t)>& texts,
    const std::function<void(std::uint32_t, std::uint32_t, std::byte*)>& copy_vectors) {
  std::vector<std::byte> chunk;
  while (header_.rows < rows) {
    std::uint32_t count = 0;
    chunk.resize(sizeof(count));
    for (; header_.rows + count < rows && chunk.size() + count * row_bytes() < kChunkBytes;
         ++count) {
      const auto [id, metadata] = texts(header_.rows + count);
      append_text(chunk, id);
      append_text(chunk, metadata);
    }
    std::memcpy(chunk.data(), &count, sizeof(count));
    const std::size_t offset = chunk.size();
    chunk.resize(offset + count * row_bytes());
    copy_vectors(header_.rows, count, chunk.data() + offset);
    header_.history += put("segments", header_.rows, chunk);
    header_.rows += count;
  }
}

void Tables::read_rows(std::uint32_t first, const std::function<void(RowTexts)>& take_texts,
                       const std::function<void(Bytes, std::size_t)>& take_vectors) const {
  // Small writes make small segments, and a device is slow to take those one by one.
  std::vector<std::byte> gathered;
  const auto flush = [&] {
    if (!gathered.empty()) {
      take_vectors(gathered, gathered.size() / row_bytes());
      gathered.clear();
    }
  };
  const std::uint64_t end = read("segments", first, [&](std::uint64_t row, Bytes data) {
    Unpacker segment(*this, data);
    const std::uint32_t count = segment.number();
    for (std::uint32_t i = 0; i < count; ++i) {
      take_texts({.id = segment.text(), .metadata = segment.text()});
    }
    if (row + count > header_.rows || segment.rest().size() != count * row_bytes()) {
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

void Tables::fail_as_damaged(std::string_view fault) const {
  fail(ErrorCode::kStorageError, name(), " is damaged: ", fault);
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
    // The position is part of the sum, so this also finds a chunk that is missing.
    const Bytes data = chunks.bytes(1);
    if (static_cast<std::uint64_t>(chunks.integer(0)) != checksum(table, position, data)) {
      fail_as_damaged(concat("the checksum fails at position ", position, " of its ", table));
    }
    position = take(position, data);
  }
  return position;
}

std::uint64_t Tables::checksum(std::string_view table, std::uint64_t position, Bytes data) const {
  const std::uint64_t seed = table == "header" ? position : header_.lineage + position;
  return XXH3_64bits_withSeed(data.data(), data.size(), seed);
}

std::size_t Tables::row_bytes() const noexcept {
  const Settings& settings = header_.settings;
  const bool has_halves = settings.quantized ? settings.quantized->originals == Originals::kDevice
                                             : settings.storage == Storage::kF16;
  return settings.record_bytes > 0 ? settings.record_bytes
                                   : settings.dim * std::size_t{has_halves ? 2U : 4U};
}

}  // namespace nearfield::store
