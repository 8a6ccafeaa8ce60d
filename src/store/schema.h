// The frames that describe a collection: a schema for each field, and the model. See
// docs/reference/file-format.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/fields.h"
#include "nearfield/index.h"
#include "nearfield/quantized.h"
#include "store/changes.h"

namespace nearfield::store {

/// Those of a Dense or a Multi field, with every default filled in.
struct Settings {
  std::uint32_t dim = 0;  ///< 0 until it is known.
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  std::optional<Hnsw> hnsw{};
  std::optional<Quantized> quantized{};

  friend bool operator==(const Settings&, const Settings&) = default;
};

/// These two are each other's inverse.
[[nodiscard]] Dense dense_with(const Settings& settings);
[[nodiscard]] Settings settings_of(const Dense& dense);

/// The settings as a file numbers them, in the order of their keys.
struct SchemaNumbers {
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

[[nodiscard]] std::vector<std::byte> encode_schema(const SchemaNumbers& numbers);
[[nodiscard]] std::vector<std::byte> encode_schema(const Settings& settings);
/// A Dense field must be one that `dense_with` gave.
[[nodiscard]] std::vector<std::byte> encode_schema(std::string_view name, const Field& field);
[[nodiscard]] std::vector<std::byte> encode_model(const std::optional<Model>& model);

struct NamedField {
  std::string name;
  Field field;
};

/// The field in the last schema frame. Throws kStorageError if that is missing or impossible.
[[nodiscard]] NamedField read_field(const Changes& changes);
/// As `read_field`, for a field that must be Dense.
[[nodiscard]] Settings read_schema(const Changes& changes);
[[nodiscard]] std::optional<Model> read_model(const Changes& changes);

}  // namespace nearfield::store
