// The header of a collection's file, which docs/reference/file-format.md specifies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nearfield/index.h"
#include "nearfield/quantized.h"

namespace nearfield::store {

struct Settings {
  std::uint32_t dim = 0;  ///< 0 until it is known.
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  std::optional<Hnsw> hnsw{};
  std::optional<Quantized> quantized{};
  /// Bytes per row if the tables hold codes, not originals; else 0.
  std::uint32_t code_bytes = 0;

  /// The size of a row's vector in the tables.
  [[nodiscard]] std::size_t row_bytes() const noexcept;

  friend bool operator==(const Settings&, const Settings&) = default;
};

struct Header {
  /// A random id, drawn whenever the rows are renumbered. Within one lineage, rows and deletions
  /// are only appended.
  std::uint64_t lineage = 0;
  /// The sum of the checksums of those rows and deletions. Copies of a file share its lineage, but
  /// not what is written to them later.
  std::uint64_t history = 0;
  Settings settings{};
  std::uint32_t rows = 0;
  std::uint32_t deletions = 0;

  friend bool operator==(const Header&, const Header&) = default;
};

[[nodiscard]] std::vector<std::byte> encode_header(const Header& header);

/// Returns nullopt if the bytes are not a valid header.
[[nodiscard]] std::optional<Header> decode_header(std::span<const std::byte> bytes);

}  // namespace nearfield::store
