// A collection as Qdrant's clients see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/catalog/served.h"
#include "server/qdrant/points/ids.h"

namespace nearfield::server::qdrant {

/// The field that holds an unnamed multi-vector, since the field "" is always Dense.
inline constexpr std::string_view kUnnamedMultiField = "$unnamed";

/// One of Qdrant's named vectors, or its unnamed one.
struct VectorSchema {
  enum class Kind : std::uint8_t { kDense, kSparse, kMulti };

  std::string name{};   ///< Qdrant's: "" for the unnamed vector.
  std::string field{};  ///< The collection's.
  Kind kind = Kind::kDense;
  /// Unknown for a sparse vector, and for a field that takes it from its first write.
  std::optional<std::size_t> dim{};
  /// A Hamming field is served as vectors of 0 and 1, whose Manhattan distance is the same.
  Metric metric = Metric::kDot;
  bool is_uint8 = false;  ///< Whether values are cut to whole numbers from 0 to 255.
  bool idf = false;
  /// Search with `exact` while Served::last_known_size() is below this. It follows from Qdrant's
  /// indexing threshold, and is 0 for a field whose every search is exact anyway.
  std::size_t exact_below = 0;
};

/// What a client asked of one key of the payload.
struct PayloadIndex {
  std::string type{};    ///< Such as "keyword" or "text".
  std::string params{};  ///< The request's JSON object, or empty if it named only the type.
};

/// Thrown by a schema that may not block, in place of blocking.
class WouldBlock : public std::exception {};

class IdIndex;

/// Immutable. Its Served must outlive it.
struct Schema {
  /// By Qdrant's names. Text fields are not among them.
  std::map<std::string, VectorSchema, std::less<>> vectors{};
  /// By the KeyPath::text() of their keys.
  std::map<std::string, PayloadIndex, std::less<>> payload_indexes{};
  IdIndex* id_index = nullptr;  ///< Null if it may not block.

  /// Throws kInvalidArgument, listing the names, if there is no such vector.
  [[nodiscard]] const VectorSchema& vector(std::string_view name) const;

  /// The ids of those points' records, whether or not they exist. A UUID may block.
  /// PointId::of_record is the inverse.
  [[nodiscard]] Strings record_ids(std::span<const PointId> ids) const;
  /// As above, for a request's list of ids.
  [[nodiscard]] Strings record_ids(const Json& ids) const;
  [[nodiscard]] std::string record_id(const Json& id) const;
};

/// The schema at the last commit that the collection has loaded. Getting it never blocks.
[[nodiscard]] std::shared_ptr<const Schema> schema_of(Served& served);
/// As `schema_of`, for Route::try_without_blocking: looking up a UUID throws WouldBlock.
[[nodiscard]] std::shared_ptr<const Schema> nonblocking_schema_of(Served& served);

/// A schema without an index of ids.
[[nodiscard]] Schema schema_from(const Fields& fields, const Properties& properties);

}  // namespace nearfield::server::qdrant
