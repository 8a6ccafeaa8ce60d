// Selects and edits parts of payloads. A payload is the JSON text of an object.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/qdrant/filter/key_path.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// A request's `with_payload`. It does not refer to the request.
class PayloadSelector {
 public:
  /// Selects all of a payload, or none.
  explicit PayloadSelector(bool is_wanted = false) : is_wanted_(is_wanted) {}
  /// Reads true, false, a list of paths, {"include": [...]} or {"exclude": [...]}.
  PayloadSelector(const std::optional<Json>& with_payload, bool by_default);

  /// If not, the response has no payload, and the metadata need not be read.
  [[nodiscard]] bool is_wanted() const noexcept { return is_wanted_; }

  /// Writes the selected part of a payload as one value: an object, or null if none is wanted.
  void write(JsonWriter& json, std::string_view payload) const;

 private:
  bool is_wanted_;
  bool includes_ = false;  ///< Whether `paths_` are those to keep, or else those to leave out.
  std::vector<KeyPath> paths_;
};

/// Returns `payload` with the members of the object `changes` merged into its top level, or into
/// each object at `key`. As in Qdrant, a member that is null removes that key.
[[nodiscard]] std::string with_payload_set(std::string_view payload, dom::element changes,
                                           const std::optional<KeyPath>& key);

/// Returns `payload` without the values at those paths.
[[nodiscard]] std::string with_keys_deleted(std::string_view payload,
                                            std::span<const KeyPath> keys);

}  // namespace nearfield::server::qdrant
