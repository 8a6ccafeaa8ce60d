// Reads the searches of Qdrant's API into stages. The older routes' searches become the same.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "server/catalog/catalog.h"
#include "server/qdrant/query/stage.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// The most vectors and ids in one recommend, discover, context or feedback query.
inline constexpr std::size_t kMaxExamples = 1024;

/// The route that a search came by: /points/query, or one of the older ones.
enum class Dialect : std::uint8_t { kQuery, kSearch, kRecommend, kDiscover };

/// A collection, as one request sees it.
struct SearchedCollection {
  /// Takes a snapshot of the latest commit, so it may block.
  [[nodiscard]] static SearchedCollection at_latest_commit(Catalog& catalog, Served& served);

  Catalog& catalog;  ///< Has the other collections that the request may name.
  Served& served;
  std::shared_ptr<const Schema> schema{};
  std::optional<Snapshot> snapshot{};  ///< Without one, looking up a point throws WouldBlock.
};

/// Reads the searches of one request. Throws kInvalidArgument, naming the place, and kNotFound for
/// a point that a query names and that does not exist.
class SearchReader {
 public:
  /// The stages refer to the collection's schema.
  SearchReader(const SearchedCollection& searched, Dialect dialect)
      : searched_(searched), dialect_(dialect), points_(searched.served.last_known_size()) {}

  /// Leaves to the caller `with_payload`, `with_vector` and, if it `has_groups`, their options.
  [[nodiscard]] Stage read(const Json& search, bool has_groups = false);

 private:
  void check_keys(const Json& search, bool has_groups) const;
  [[nodiscard]] Stage read_stage(const Json& json, std::size_t depth);
  void read_query(const Json& json, Stage& stage);
  void read_vector_query(const Json& json, const Json& query, Stage& stage);

  const SearchedCollection& searched_;
  Dialect dialect_;
  std::size_t points_;
  Strings named_records_;    ///< The ids of those that this search takes as examples.
  std::size_t stages_ = 0;   ///< Of this search.
  std::size_t results_ = 0;  ///< The most that all stages so far may find.
};

}  // namespace nearfield::server::qdrant
