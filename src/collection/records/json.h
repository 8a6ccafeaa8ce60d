#pragma once

#include <simdjson.h>

#include <string>
#include <string_view>

namespace nearfield::collection {

namespace dom = simdjson::dom;

/// Parses metadata and filters. A result is valid until the next call. For one thread at a time.
class JsonParser {
 public:
  /// Throws kInvalidArgument, starting with `subject`, unless the text is an object within the
  /// limit on nesting.
  [[nodiscard]] dom::object check(std::string_view text, std::string_view subject);

  /// Skips the check of the nesting, for text that has passed `check` before.
  [[nodiscard]] dom::object parse(std::string_view text, std::string_view subject = "metadata");

 private:
  dom::parser parser_;
  std::string padded_;
};

/// Appends a value as JSON, without spaces. A float stays a float, even if it is whole.
void append_json(std::string& json, dom::element value);
void append_json_float(std::string& json, double number);
/// Appends text as a JSON string.
void append_json_string(std::string& json, std::string_view text);

}  // namespace nearfield::collection
