// Checks and changes the texts of records. Each refusal names the row of the call's input.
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

/// That there is none, or a sound object for each of `count` ids.
void check_metadata(const Strings& metadata, std::size_t count);

/// Carries out an update.
class Merger {
 public:
  /// The keys must outlive it.
  explicit Merger(const Strings& remove_keys);
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;
  ~Merger();

  /// Both objects have been checked. A key that both have keeps its place.
  [[nodiscard]] std::string merge(std::string_view old, std::string_view changes, std::size_t row);

 private:
  std::set<std::string_view> remove_keys_;
  std::unique_ptr<JsonParser> old_parser_;
  std::unique_ptr<JsonParser> changes_parser_;
};

}  // namespace nearfield::collection
