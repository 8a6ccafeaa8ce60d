// The hits of a batch of queries as columns, laid out so that Apache Arrow can share their memory.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/array.h"
#include "nearfield/fields.h"
#include "nearfield/search.h"

namespace nearfield {

/// A column of values that have one type, and may be null. Copies share the memory.
struct Column {
  enum class Type : std::uint8_t {
    kNull,  ///< Every value is null.
    kBool,
    kInt64,
    kUint64,
    kFloat64,
    kText,
    kJson,    ///< Values that no other type could hold unchanged, each as JSON text.
    kList,    ///< `children` is one column, with the elements of all the lists.
    kStruct,  ///< Objects that have the same keys. `children` has a column for each key.
    /// The rest are only for vectors.
    kFixedList,  ///< As kList, but each list, even a null, has `width` elements.
    kFloat32,
    kUint8,
    kUint32,
  };

  std::string name{};
  Type type = Type::kNull;
  std::size_t size = 0;
  /// 1 for each value and 0 for each null. Empty if there are no nulls.
  Array<std::uint8_t> is_valid{};
  /// For text, JSON and lists: value i has the bytes or elements from offsets[i] to offsets[i + 1].
  Array<std::int64_t> offsets{};
  /// Booleans, a byte each; numbers; or UTF-8. A null is zero, or empty.
  Array<std::uint8_t> bytes{};
  std::vector<Column> children{};
  std::size_t width = 0;

  [[nodiscard]] bool is_null(std::size_t index) const noexcept {
    return is_valid.size() > 0 && is_valid.data()[index] == 0;
  }

  /// The values of a column of booleans or numbers. `T` must be the column's type.
  template <class T>
  [[nodiscard]] std::span<const T> values() const noexcept {
    return {reinterpret_cast<const T*>(bytes.data()), size};
  }

  /// One value of a column of text or JSON.
  [[nodiscard]] std::string_view text(std::size_t index) const noexcept {
    const std::int64_t* bounds = offsets.data() + index;
    return {reinterpret_cast<const char*>(bytes.data()) + bounds[0],
            static_cast<std::size_t>(bounds[1] - bounds[0])};
  }
};

/// A table with a row for each hit, query after query and best first. It is on the host, and shares
/// no memory with its collection.
struct HitTable {
  /// (queries + 1) x 1. Query i has the hits from offsets[i] up to offsets[i + 1].
  Array<std::int64_t> offsets{};
  Array<std::int64_t> queries{};  ///< hits x 1: the number of each hit's query.
  Array<std::int64_t> ranks{};    ///< hits x 1: each hit's place among its query's, from 0.
  Column ids{};
  Array<float> scores{};  ///< hits x 1
  /// hits x dim: each Hit::vector, if they were asked for. A record that has none gets NaNs.
  Array<float> vectors{};
  /// A column for each of QueryOptions::keys, which is null where a record lacks the key.
  std::vector<Column> keys{};
  /// With QueryOptions::metadata_as_json, in place of `keys`: each hit's Hit::metadata.
  Column metadata{};
  /// Queries with different filters may have different plans. Query i had plans[plan_numbers[i]].
  std::vector<Plan> plans{};
  std::vector<std::uint32_t> plan_numbers{};
  /// With QueryOptions::group_by: each hit's group. With `metadata_as_json`, this is JSON too.
  std::optional<Column> groups{};
  /// With `with_vectors` and `metadata_as_json`, if there are named fields: each Hit::vectors.
  std::vector<std::map<std::string, StoredVector, std::less<>>> fields{};
  /// Whether `vectors` are of the Hamming metric, and so hold bytes.
  bool has_packed_bits = false;

  /// One hit's row of `vectors`. Empty if it has none.
  [[nodiscard]] std::span<const float> vector(std::size_t hit) const {
    return vectors.size() == 0 || std::isnan(vectors(hit, 0)) ? std::span<float>()
                                                              : vectors.row(hit);
  }
};

}  // namespace nearfield
