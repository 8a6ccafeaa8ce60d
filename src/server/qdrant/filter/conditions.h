// Translates Qdrant's conditions on one key of the payload into `where` filters.
#pragma once

#include <string>
#include <string_view>

#include "server/qdrant/filter/key_path.h"
#include "server/qdrant/points/schema.h"

namespace nearfield::server::qdrant {

/// The key of a condition.
struct FilteredKey {
  std::string path{};                   ///< Its KeyPath::where_key().
  const PayloadIndex* index = nullptr;  ///< Null unless a client has asked for one.
  bool is_nested = false;  ///< Whether it starts from an object of a list, and not from a point.

  [[nodiscard]] bool is_indexed_as(std::string_view type) const noexcept {
    return index != nullptr && index->type == type;
  }
};

/// Null if the key has no index.
[[nodiscard]] const PayloadIndex* payload_index_of(const KeyPath& key, const Schema& schema);

/// A condition that has "key".
[[nodiscard]] std::string field_condition(const Json& condition, const FilteredKey& key);
/// Holds if the key has only null and empty lists, or nothing.
[[nodiscard]] std::string is_empty_condition(const FilteredKey& key);
[[nodiscard]] std::string is_null_condition(const FilteredKey& key);

/// Each of these takes the member of a field condition that it is named after.
[[nodiscard]] std::string match_condition(const Json& match, const FilteredKey& key);
[[nodiscard]] std::string geo_box_condition(const Json& box, const FilteredKey& key);
[[nodiscard]] std::string geo_radius_condition(const Json& circle, const FilteredKey& key);
[[nodiscard]] std::string geo_polygon_condition(const Json& polygon, const FilteredKey& key);

}  // namespace nearfield::server::qdrant
