// The contents of a collection's file, which docs/reference/file-format.md specifies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "store/header.h"
#include "store/sqlite.h"

namespace nearfield::store {

struct RowTexts {
  std::string_view id;
  std::string_view metadata;
};

/// The tables, within one transaction. Whatever is read is checked, and damage is a kStorageError.
class Tables {
 public:
  using Bytes = std::span<const std::byte>;

  /// Reads the header.
  Tables(Connection& connection, Cancellation& cancellation);
  /// For tables that have no header yet.
  Tables(Connection& connection, Cancellation& cancellation, const Settings& settings);

  [[nodiscard]] const std::filesystem::path& name() const noexcept { return connection_.name(); }
  [[nodiscard]] const Header& header() const noexcept { return header_; }

  /// Throws unless SQLite's integrity check passes, and the chunks' checksums add up to the
  /// header's `history`.
  void check_structure() const;

  /// Whether the tables are what they were under `earlier`, with only rows and deletions added.
  [[nodiscard]] bool continue_from(const Header& earlier) const;

  /// Ends a read transaction, so that long work on what was read does not block a writer.
  void end_reading() const noexcept { connection_.try_execute("ROLLBACK"); }

  /// Empties the tables, and starts a new lineage.
  void restart(const Settings& settings);

  /// Only the index may change, and a dimension that was not known.
  void set_settings(const Settings& settings) { header_.settings = settings; }

  /// Adds rows until there are `rows`. A row's texts need last only until the next row's are asked
  /// for. `copy_vectors` must write the stored rows contiguously.
  void add_rows(std::uint32_t rows, const std::function<RowTexts(std::uint32_t row)>& texts,
                const std::function<void(std::uint32_t first, std::uint32_t count, std::byte* out)>&
                    copy_vectors);

  /// Reads the rows from `first` on, passing their texts one by one and their vectors in batches.
  /// `first` must be 0 or the row count of an earlier commit.
  void read_rows(std::uint32_t first, const std::function<void(RowTexts)>& take_texts,
                 const std::function<void(Bytes vectors, std::size_t count)>& take_vectors) const;

  void add_deletions(std::span<const std::uint32_t> rows);
  /// Reads the deleted rows' numbers, checked to be in range. `first` must be 0 or the deletion
  /// count of an earlier commit.
  [[nodiscard]] std::vector<std::uint32_t> read_deletions(std::uint32_t first) const;

  /// For compressed storage. A codebook lasts as long as the lineage. If there is none,
  /// read_codebook returns no bytes.
  void write_codebook(Bytes bytes);
  [[nodiscard]] std::vector<std::byte> read_codebook() const;

  /// Replaces the graph. Empty `lists` remove it.
  void write_graph(Bytes description, Bytes lists);
  [[nodiscard]] bool has_graph() const;
  /// `prepare` gets the description, and returns where the lists go. Returns false if there is no
  /// graph, it is damaged, or `prepare` returns nothing.
  [[nodiscard]] bool read_graph(
      const std::function<std::span<std::byte>(Bytes description)>& prepare) const;

  /// Must come before the commit.
  void write_header();

  /// Whether the file is large enough for so many bytes. Ask before allocating by a count in it.
  [[nodiscard]] bool could_hold(std::uint64_t bytes) const;

  [[noreturn]] void fail_as_damaged(std::string_view damage) const;

 private:
  /// Writes one chunk, and returns its checksum.
  std::uint64_t put(std::string_view table, std::uint64_t position, Bytes data);
  /// Calls `take(position, data)` for each chunk from `first` on. `take` returns the position of
  /// the next chunk, and the last such position is returned.
  std::uint64_t read(std::string_view table, std::uint64_t first,
                     const std::function<std::uint64_t(std::uint64_t, Bytes)>& take) const;
  [[nodiscard]] std::uint64_t checksum(std::string_view table, std::uint64_t position,
                                       Bytes data) const;

  Connection& connection_;
  Cancellation& cancellation_;
  Header header_;
};

}  // namespace nearfield::store
