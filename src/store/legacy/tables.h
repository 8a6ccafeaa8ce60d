// Reads formats 1 and 2, which are SQLite databases, as if they were one commit of format 3. See
// docs/reference/old-file-formats.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "store/changes.h"
#include "store/legacy/sqlite.h"

namespace nearfield::store::legacy {

inline constexpr std::size_t kSignatureBytes = 100;

/// Whether a file that starts with these bytes has format 1 or 2.
[[nodiscard]] bool has_signature(std::string_view start) noexcept;

/// The file's last commit, in a read transaction.
class Tables final : public Changes {
 public:
  /// Throws kStorageError if the file is damaged, or is not one of these formats.
  Tables(const std::filesystem::path& path, Cancellation& cancellation);

  /// A random number, which a writer draws again whenever it renumbers the rows.
  [[nodiscard]] std::uint64_t lineage() const noexcept { return header_.lineage; }
  /// Differs between any two commits that differ in their settings or records.
  [[nodiscard]] std::uint64_t fingerprint() const;

  [[nodiscard]] const std::filesystem::path& name() const noexcept override {
    return connection_->name();
  }
  [[nodiscard]] bool is_legacy() const noexcept override { return true; }
  [[nodiscard]] bool is_whole() const noexcept override { return true; }
  [[nodiscard]] bool has(FrameType type) const override;
  [[nodiscard]] Payload read(FrameType type) const override;
  void verify_rest() const override;

 private:
  struct Header {
    std::uint64_t lineage;
    std::uint64_t history;
    std::uint32_t rows;
    std::uint32_t deletions;
    std::uint32_t dim;
    std::uint32_t metric;
    std::uint32_t storage;
    std::uint32_t m;
    std::uint32_t ef_construction;
    std::uint32_t ef_search;
    std::uint64_t seed;
    // Format 1 ends here.
    std::uint32_t originals;
    std::uint32_t subspaces;
    std::uint32_t code_bytes;  ///< Of each row, if the file has codes in place of originals.
    std::uint32_t zero;
  };
  /// Turns a chunk at a position into bytes of the payload, and returns the next chunk's position.
  using Convert = std::function<std::uint64_t(std::uint64_t, Bytes, std::vector<std::byte>&)>;

  [[nodiscard]] std::size_t row_bytes() const noexcept;
  [[nodiscard]] std::uint64_t number(const std::string& sql) const;
  /// `end`, unless it is 0, is the position that the chunks must reach.
  [[nodiscard]] Payload read_table(const char* table, std::uint64_t size, std::uint64_t end,
                                   Convert convert) const;
  /// The texts of the rows or, if `size` is not 0, so many bytes of each row's vector from `first`
  /// on.
  [[nodiscard]] Payload read_segments(std::size_t first, std::size_t size,
                                      std::size_t stride) const;

  std::unique_ptr<Connection> connection_;
  Cancellation& cancellation_;
  Header header_{};
};

}  // namespace nearfield::store::legacy
