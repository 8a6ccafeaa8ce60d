// Qdrant's ids, and how records' ids map to them. The record "7" is the point 7, and a record whose
// id spells a UUID is the point with that UUID. Any other record is served under the UUIDv5 of its
// id, in the namespace of URLs.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// The key of the payload that has a record's own id, if the record is served under a UUIDv5.
inline constexpr std::string_view kOriginalIdKey = "nearfield_id";

/// A whole number or a UUID. They compare in Qdrant's order, in which numbers come first.
struct PointId {
  bool is_uuid = false;
  std::uint64_t high = 0;
  std::uint64_t low = 0;  ///< The number, or the UUID's last eight bytes.

  /// Parses a decimal number without leading zeros, or a UUID: with or without hyphens, in braces,
  /// or as a URN.
  [[nodiscard]] static std::optional<PointId> parse(std::string_view text) noexcept;
  /// Throws kInvalidArgument, naming the place, unless the value is a number or a UUID.
  [[nodiscard]] static PointId read(const Json& id);
  /// The id under which a record is served.
  [[nodiscard]] static PointId of_record(std::string_view record_id);

  /// The number in decimal, or the UUID in lower case with hyphens.
  [[nodiscard]] std::string text() const;
  void write(JsonWriter& json) const;

  friend auto operator<=>(const PointId&, const PointId&) = default;
};

}  // namespace nearfield::server::qdrant
