#include "chunks.h"

#include <xxhash.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>

#include "store/schema.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

/// With zeros for what the data lacks.
template <class Number>
Number first_number(std::string data) {
  Number number = 0;
  data.resize(sizeof(number));
  std::memcpy(&number, data.data(), sizeof(number));
  return number;
}

/// Adds chunks to a file, by the rules of docs/reference/file-format.md.
class Sealer {
 public:
  Sealer(store::Connection& connection, std::string_view header)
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
    store::Statement(connection_, "INSERT OR REPLACE INTO " + table + " VALUES (?, ?, ?)")
        .bind(1, static_cast<std::int64_t>(position))
        .bind(2, static_cast<std::int64_t>(checksum))
        .bind(3, std::as_bytes(std::span(data)))
        .step();
    return checksum;
  }

  store::Connection& connection_;
  std::string header_;
  std::uint64_t lineage_;
  std::uint64_t history_ = 0;
  std::map<std::string, std::uint64_t> positions_;
};

}  // namespace

std::string unseal(const std::filesystem::path& path) {
  store::Connection connection(path, store::Connection::Role::kReader, path);
  const bool has_codebook =
      store::Statement(connection, "SELECT 1 FROM sqlite_master WHERE name = 'codebook'").step();
  std::string chunks;
  for (const std::string table :
       store::tables_for({.quantized = has_codebook ? std::optional(Quantized{}) : std::nullopt})) {
    store::Statement rows(connection, "SELECT data FROM " + table + " ORDER BY position");
    while (rows.step()) {
      const std::span data = rows.bytes(0);
      chunks.append(kChunkMark).append(1, table.front());
      chunks.append(reinterpret_cast<const char*>(data.data()), data.size());
    }
  }
  return chunks;
}

void seal(std::string_view chunks, const std::filesystem::path& path) {
  const store::Settings with_every_table{.quantized = Quantized{}};
  std::ofstream(path).close();
  store::Connection connection(path, store::Connection::Role::kWriter, path);
  connection.execute("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
  store::create_schema(connection, with_every_table);
  connection.execute("BEGIN");
  const std::vector<std::string_view> parts = split(chunks, kChunkMark);
  const auto header =
      std::ranges::find_if(parts, [](std::string_view part) { return part.starts_with('h'); });
  Sealer sealer(connection, header != parts.end() ? header->substr(1) : "");
  for (const char* table : store::tables_for(with_every_table).subspan(1)) {
    for (const std::string_view part : parts) {
      if (part.starts_with(*table)) {
        sealer.add(table, part.substr(1));
      }
    }
  }
  sealer.finish();
  connection.execute("COMMIT");
}

}  // namespace nearfield::fuzz
