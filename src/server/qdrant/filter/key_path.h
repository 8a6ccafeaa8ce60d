// Qdrant's paths into a payload, such as `a.b`, `a[].b`, `a[3]` and `"a.b"`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// Unlike in a `where`, a dot only ever leads into an object, and only brackets lead into a list.
struct KeyPath {
  struct Step {
    enum class Kind : std::uint8_t { kKey, kIndex, kEach };

    Kind kind = Kind::kKey;
    std::string key{};
    std::size_t index = 0;

    friend bool operator==(const Step&, const Step&) = default;
  };

  std::vector<Step> steps;  ///< The first is a key.

  /// Returns nothing unless the text is a path.
  [[nodiscard]] static std::optional<KeyPath> parse(std::string_view text);
  /// Throws kInvalidArgument, naming the place, unless the value is a path.
  [[nodiscard]] static KeyPath read(const Json& text);

  /// The path as Qdrant writes it. Equal paths have equal text.
  [[nodiscard]] std::string text() const;
  /// The key that names the same values in a `where`, and for `order_by`, `group_by` and facets.
  [[nodiscard]] std::string where_key() const;

  /// The values at the path. A list at its end is one value.
  [[nodiscard]] std::vector<dom::element> values_in(dom::element payload) const;
  /// As `values_in`, with each list at the path's end replaced by its elements.
  [[nodiscard]] std::vector<dom::element> flat_values_in(dom::element payload) const;

  friend bool operator==(const KeyPath&, const KeyPath&) = default;
};

}  // namespace nearfield::server::qdrant
