// Validates ids and metadata, and patches metadata. Each error names the row of the call's input.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "collection/records/json.h"
#include "nearfield/records.h"

namespace nearfield::collection {

void check_ids(const Strings& ids);

/// Checks that there is no metadata, or a valid JSON object for each of `count` ids.
void check_metadata(const Strings& metadata, std::size_t count);
/// Checks one object, and names its record by the id.
void check_new_metadata(JsonParser& parser, std::string_view metadata, std::string_view id);

/// Applies the changes of `Collection::update` to records' metadata.
class MetadataPatcher {
 public:
  /// `remove_keys` must outlive the patcher.
  explicit MetadataPatcher(const Strings& remove_keys);
  MetadataPatcher(const MetadataPatcher&) = delete;
  MetadataPatcher& operator=(const MetadataPatcher&) = delete;
  ~MetadataPatcher();

  /// Merges the outermost keys of two valid objects. A key that both have keeps its old position.
  /// The result lasts until the next call. It is quickest if `changes` are those of the last call.
  [[nodiscard]] const std::string& merge(std::string_view old, std::string_view changes,
                                         std::size_t row);

 private:
  class Patch;

  std::unique_ptr<Patch> patch_;
  std::string merged_;
};

}  // namespace nearfield::collection
