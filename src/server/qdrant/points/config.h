#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "nearfield/collection.h"
#include "server/qdrant/points/members.h"

namespace nearfield::server::qdrant {

/// The property of a collection that has its Config.
inline constexpr std::string_view kConfigProperty = "qdrant";

/// The options that Qdrant's clients have given a collection. A file that the library made has
/// none. The fields are the truth about sizes, distances and graphs, since the library can change
/// them too.
class Config {
 public:
  /// The options of a request that creates a collection, without those of its vectors.
  explicit Config(const Json& request);
  explicit Config(const Properties& properties);

  [[nodiscard]] std::string json() const { return json_of(stored_); }
  /// Whether a client created the collection, and so named all the vectors that it has.
  [[nodiscard]] bool is_from_client() const { return stored_.contains("from_client"); }

  /// A section is one of "params", "hnsw_config", "optimizers_config", "wal_config",
  /// "quantization_config", "metadata" and "payload_schema".
  [[nodiscard]] Members section(std::string_view name) const { return members_at(stored_, name); }
  void set_section(std::string_view name, const Members& members);
  /// The section, with Qdrant's defaults for what it lacks.
  [[nodiscard]] Members section_or_defaults(std::string_view name) const;
  /// Takes the sections of a checked request.
  void update(const Json& request);

  /// The options of one vector, by Qdrant's name for it.
  [[nodiscard]] Members vector(std::string_view name) const;
  /// Merges checked options into the vector's.
  void update_vector(std::string_view name, const Json& options);
  void remove_vector(std::string_view name);

  /// The field that a vector's options call for. It is dense or multi if they have a size.
  [[nodiscard]] Field field_for(std::string_view vector) const;
  [[nodiscard]] IndexChoice index_for(std::string_view vector) const;
  /// As VectorSchema::exact_below, for vectors of so many bytes.
  [[nodiscard]] std::size_t exact_below(std::size_t vector_bytes) const;

 private:
  Members stored_;
};

/// The field for Qdrant's vector of that name and kind.
[[nodiscard]] std::string field_name_for(std::string_view vector, const Field& field);

}  // namespace nearfield::server::qdrant
