// Reads the JSON of requests, with errors that name the place, and writes that of responses.
#pragma once

#include <simdjson.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"

namespace nearfield::server::qdrant {

namespace dom = simdjson::dom;

/// A value in a JsonDocument, which must outlive it. An accessor for another type refuses it.
class Json {
 public:
  Json(dom::element element, std::string place) : element_(element), place_(std::move(place)) {}

  [[nodiscard]] dom::element element() const noexcept { return element_; }
  [[nodiscard]] bool is_null() const noexcept { return element_.is_null(); }
  [[nodiscard]] bool is_boolean() const noexcept { return element_.is_bool(); }
  [[nodiscard]] bool is_number() const noexcept { return element_.is_number(); }
  [[nodiscard]] bool is_text() const noexcept { return element_.is_string(); }
  [[nodiscard]] bool is_list() const noexcept { return element_.is_array(); }
  [[nodiscard]] bool is_object() const noexcept { return element_.is_object(); }

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::uint64_t whole(
      std::uint64_t least = 0,
      std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) const;
  [[nodiscard]] std::string_view text() const;
  /// The position of this text among `names`.
  [[nodiscard]] std::size_t choice(std::initializer_list<std::string_view> names) const;

  [[nodiscard]] std::vector<Json> items() const;
  /// Appends a list of numbers, and returns how many.
  std::size_t append_floats(std::vector<float>& floats) const;

  [[nodiscard]] std::vector<std::pair<std::string_view, Json>> members() const;
  /// A member that is null counts as missing, in these three.
  [[nodiscard]] std::optional<Json> find(std::string_view key) const;
  [[nodiscard]] Json at(std::string_view key) const;
  /// Refuses any other member by name, since to ignore it might change a result.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  /// The value as JSON. A float stays a float, even if it is whole.
  [[nodiscard]] std::string dump() const;

  /// Throws kInvalidArgument, with this value's place before the parts: "points[3].id is ...".
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    nearfield::refuse(place_.empty() ? "the request's body" : place_, " ", parts...);
  }

 private:
  [[nodiscard]] dom::array list() const;
  [[nodiscard]] dom::object object() const;
  [[nodiscard]] std::string place_of(std::string_view key) const;

  dom::element element_;
  std::string place_;
};

/// Parsed JSON, which does not refer to its text. It must not move while its values are in use.
class JsonDocument {
 public:
  /// How deep a request may nest. That bounds the recursion of all that reads one.
  static constexpr std::size_t kMaxDepth = 96;

  /// Throws kInvalidArgument unless the text is JSON.
  explicit JsonDocument(std::string_view text);

  [[nodiscard]] Json root() const { return {document_.root(), ""}; }

 private:
  dom::document document_;
};

/// Builds JSON text, and puts in the commas.
class JsonWriter {
 public:
  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_list() { return open('['); }
  JsonWriter& end_list() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& null() { return raw("null"); }
  JsonWriter& boolean(bool value) { return raw(value ? "true" : "false"); }
  JsonWriter& whole(std::uint64_t value);
  /// The shortest decimal that gives the value back. An infinity becomes the largest finite value.
  JsonWriter& number(float value);
  JsonWriter& number(double value);
  JsonWriter& numbers(std::span<const float> values);
  JsonWriter& text(std::string_view value);
  JsonWriter& value(dom::element element);
  /// A value that is JSON already.
  JsonWriter& raw(std::string_view json);

  [[nodiscard]] std::size_t size() const noexcept { return json_.size(); }
  [[nodiscard]] std::string take() { return std::move(json_); }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string json_;
};

}  // namespace nearfield::server::qdrant
