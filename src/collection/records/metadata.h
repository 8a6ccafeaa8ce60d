// Validates ids and metadata, and patches metadata. Each error names the row of the call's input.
#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "nearfield/records.h"

namespace nearfield::collection {

class JsonParser;

void check_ids(const Strings& ids);

/// Checks that there is no metadata, or a valid JSON object for each of `count` ids.
void check_metadata(const Strings& metadata, std::size_t count);

/// Applies the changes of `Collection::update` to records' metadata.
class MetadataPatcher {
 public:
  /// `remove_keys` must outlive the patcher.
  explicit MetadataPatcher(const Strings& remove_keys);
  MetadataPatcher(const MetadataPatcher&) = delete;
  MetadataPatcher& operator=(const MetadataPatcher&) = delete;
  ~MetadataPatcher();

  /// Merges the outermost keys of two valid objects. A key that both have keeps its old position.
  [[nodiscard]] std::string merge(std::string_view old, std::string_view changes, std::size_t row);

 private:
  std::set<std::string_view> remove_keys_;
  std::unique_ptr<JsonParser> old_parser_;
  std::unique_ptr<JsonParser> changes_parser_;
};

}  // namespace nearfield::collection
