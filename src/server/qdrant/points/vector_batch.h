#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// The vectors of one point, by their names. A list is the unnamed vector.
[[nodiscard]] std::vector<std::pair<std::string_view, Json>> named_vectors(const Json& vectors);

/// Gathers the vectors of a write's points into one array for each field.
class VectorBatch {
 public:
  /// Reads the vector of the point at `place`. A field's places must ascend.
  void add(std::size_t place, const VectorSchema& schema, const Json& vector);

  /// Valid until this object changes.
  [[nodiscard]] Vectors views() const;

 private:
  struct FieldBatch {
    VectorSchema::Kind kind = VectorSchema::Kind::kDense;
    std::size_t cols = 0;
    std::vector<std::size_t> places{};
    std::vector<float> values{};
    std::vector<std::int64_t> offsets{0};  ///< For a sparse or multi-vector field.
    std::vector<std::uint32_t> indices{};  ///< For a sparse field.
  };

  std::map<std::string, FieldBatch, std::less<>> fields_;
};

}  // namespace nearfield::server::qdrant
