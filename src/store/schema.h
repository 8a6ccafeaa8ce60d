// A collection's settings, and the schema frame that holds them. See docs/reference/file-format.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "nearfield/index.h"
#include "nearfield/quantized.h"
#include "store/changes.h"

namespace nearfield::store {

struct Settings {
  std::uint32_t dim = 0;  ///< 0 until it is known.
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  std::optional<Hnsw> hnsw{};
  std::optional<Quantized> quantized{};

  friend bool operator==(const Settings&, const Settings&) = default;
};

/// The settings as a file numbers them, in the order of their keys.
struct Properties {
  std::uint64_t kind = 0;
  std::uint64_t dim = 0;
  std::uint64_t metric = 0;
  std::uint64_t storage = 0;
  std::uint64_t originals = 0;
  std::uint64_t subspaces = 0;
  std::uint64_t m = 0;
  std::uint64_t ef_construction = 0;
  std::uint64_t ef_search = 0;  ///< 0 for none.
  std::uint64_t seed = 0;
};

[[nodiscard]] std::vector<std::byte> encode_schema(const Properties& properties);
[[nodiscard]] std::vector<std::byte> encode_schema(const Settings& settings);

/// The settings in the last schema frame. Throws kStorageError if they are missing or impossible.
[[nodiscard]] Settings read_schema(const Changes& changes);

}  // namespace nearfield::store
