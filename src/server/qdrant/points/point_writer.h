#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nearfield/records.h"
#include "server/qdrant/filter/payload.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// Writes records as points, with the payload and vectors that a request asks for. It does not
/// refer to the request, and nothing in it blocks.
class PointWriter {
 public:
  /// What a request gets if it lacks `with_payload` or `with_vector`.
  struct Defaults {
    bool with_payload = false;
    bool with_vector = false;
  };

  /// Reads the members `with_payload` and `with_vector` (or `with_vectors`) of `request`.
  PointWriter(std::shared_ptr<const Schema> schema, const Json& request, Defaults defaults);
  PointWriter(std::shared_ptr<const Schema> schema, Defaults defaults);

  [[nodiscard]] bool needs_metadata() const noexcept { return payload_.is_wanted(); }
  [[nodiscard]] bool needs_vectors() const noexcept { return vectors_.has_value(); }

  /// Writes "id", and "payload" and "vector" if they are wanted, into an object that is open.
  void write_members(JsonWriter& json, const Record& record) const;
  void write_members(JsonWriter& json, const Hit& hit) const;

 private:
  using NamedVectors = decltype(Record::vectors);

  void write_id_and_payload(JsonWriter& json, std::string_view id, std::string_view metadata) const;
  /// `unnamed` is the field "", if `named` lacks it.
  void write_vectors(JsonWriter& json, std::span<const float> unnamed,
                     const NamedVectors& named) const;

  std::shared_ptr<const Schema> schema_;
  PayloadSelector payload_;
  std::optional<std::vector<const VectorSchema*>> vectors_;
};

}  // namespace nearfield::server::qdrant
