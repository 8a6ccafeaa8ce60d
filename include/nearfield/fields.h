// A collection's fields, and the values that records and queries have in them. A *field* is one way
// to search the records. A record may lack a field, and is then not found by it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "nearfield/index.h"
#include "nearfield/matrix_view.h"
#include "nearfield/quantized.h"

namespace nearfield {

inline constexpr std::size_t kMaxFields = 64;
inline constexpr std::size_t kMaxFieldNameBytes = 255;
/// The most values in one sparse vector, and the most vectors in one multi-vector.
inline constexpr std::size_t kMaxSparseValues = 65'536;
inline constexpr std::size_t kMaxMultiVectors = 65'536;
/// The largest magnitude of a weight in a sparse vector. With it, no score overflows.
inline constexpr float kMaxSparseWeight = 1e15F;
/// The longest text of a query. That of a record is bounded by kMaxMetadataBytes.
inline constexpr std::size_t kMaxQueryTextBytes = 65'536;

/// One vector for each record. The field "" is of this kind, and has the settings of
/// CollectionOptions.
struct Dense {
  std::optional<std::size_t> dim{};  ///< By default, that of the first vector.
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  IndexChoice index = Index::kFlat;
  std::optional<Quantized> quantized{};  ///< Overrides `storage`.

  friend bool operator==(const Dense&, const Dense&) = default;
};

/// Weights at some of 2^32 indices, scored by their dot product with the query's.
struct Sparse {
  /// Whether each term of the product is multiplied by BM25's idf of its index.
  bool idf = false;

  friend bool operator==(const Sparse&, const Sparse&) = default;
};

/// Any number of vectors for each record, such as one for each token. A record's score is the sum,
/// over the query's vectors, of each one's best score with the record's (MaxSim).
struct Multi {
  std::optional<std::size_t> dim{};
  Metric metric = Metric::kCosine;  ///< Cosine, dot or Euclidean.
  Storage storage = Storage::kF32;  ///< f32 or f16.

  friend bool operator==(const Multi&, const Multi&) = default;
};

/// The words of one key of the metadata, scored by Lucene's BM25 over the live records.
struct Text {
  std::string key{};  ///< Written as in a filter. Its value is a string, or a list of them.
  /// Whose stems and stop words to use. With none, no word is stemmed or dropped.
  std::optional<std::string> language = "english";
  double k1 = 1.2;
  double b = 0.75;

  friend bool operator==(const Text&, const Text&) = default;
};

using Field = std::variant<Dense, Sparse, Multi, Text>;
using Fields = std::map<std::string, Field, std::less<>>;

/// Sparse vectors in CSR form, on the host: vector i has the elements from offsets[i] up to
/// offsets[i + 1]. Its indices may come in any order, but may not repeat.
struct SparseView {
  std::span<const std::int64_t> offsets{};
  std::span<const std::uint32_t> indices{};
  std::span<const float> weights{};

  [[nodiscard]] std::size_t size() const noexcept {
    return offsets.empty() ? 0 : offsets.size() - 1;
  }
};

/// Multi-vectors: number i is the rows of `vectors` from offsets[i] up to offsets[i + 1]. The
/// offsets are on the host.
struct MultiView {
  std::span<const std::int64_t> offsets{};
  MatrixView vectors{};

  [[nodiscard]] std::size_t size() const noexcept {
    return offsets.empty() ? 0 : offsets.size() - 1;
  }
};

/// The values of a Dense, a Sparse or a Multi field.
using Values = std::variant<MatrixView, SparseView, MultiView>;

/// What the records of a write have in one field.
struct FieldValues {
  Values values{};
  /// If only some of the records have the field: their places in the write, ascending, one for each
  /// of `values`. In an update, the other records keep what they have.
  std::optional<std::span<const std::size_t>> records{};
  /// For an update: the places of records that lose the field, ascending.
  std::span<const std::size_t> removed{};
  /// For the field "": the places, ascending, for which the collection's Model made the vector, or
  /// has no more text. An update passes over those whose record has a vector of the caller's own.
  std::span<const std::size_t> embedded{};
};

/// By the names of the fields.
using Vectors = std::map<std::string, FieldValues, std::less<>>;

struct SparseVector {
  std::vector<std::uint32_t> indices{};  ///< Ascending.
  std::vector<float> weights{};
};

struct MultiVector {
  std::size_t dim = 0;
  std::vector<float> values{};  ///< Row after row.
};

/// What one record has in one field, as stored. Under Hamming, a Dense field gives packed bits.
using StoredVector =
    std::variant<std::vector<float>, SparseVector, MultiVector, std::vector<std::uint8_t>>;

/// The embedding model that makes the field "" from the field "text". The library only keeps its
/// name: it never loads or runs one.
struct Model {
  std::string name{};
  std::string revision{};  ///< Empty until it is known.

  friend bool operator==(const Model&, const Model&) = default;
};

}  // namespace nearfield
