#include "server/qdrant/filter/conditions.h"

#include <vector>

#include "server/qdrant/filter/numbers.h"
#include "server/qdrant/filter/where.h"

namespace nearfield::server::qdrant {
namespace {

constexpr std::string_view kBoundNames[] = {"lt", "lte", "gt", "gte"};

std::string has_single_value(const FilteredKey& key) {
  return where::test(key.path + ".type()", "$in",
                     R"(["boolean","integer","float","string","object"])");
}

std::string has_some_value(const FilteredKey& key) {
  return where::any({has_single_value(key), where::test(key.path, "$size", R"({"$gt":0})")});
}

/// Null in a list does not count.
std::string has_bare_null(const FilteredKey& key) {
  return where::member(key.path + ".type()", R"("null")");
}

std::string is_missing(const FilteredKey& key) {
  return where::test(key.path + ".type()", "$exists", "false");
}

/// Bounds as operators. `operand_of(name, bound)` returns the JSON for each.
template <class OperandOf>
std::string bound_operators(const Json& bounds, const OperandOf& operand_of) {
  bounds.allow_only({"lt", "lte", "gt", "gte"});
  JsonWriter json;
  json.begin_object();
  for (const std::string_view name : kBoundNames) {
    if (const std::optional<Json> bound = bounds.find(name)) {
      json.key(std::string("$").append(name)).raw(operand_of(name, *bound));
    }
  }
  return json.end_object().take();
}

/// The key's index says whether the range is of numbers or of dates, or else its first bound does.
std::string range_condition(const Json& range, const FilteredKey& key) {
  std::optional<bool> has_dates;
  bool is_of_dates = key.is_indexed_as("datetime");
  const std::string operators = bound_operators(range, [&](std::string_view, const Json& bound) {
    const collection::Value value = read_number_or_date(bound);
    has_dates = has_dates.value_or(bound.is_text());
    if (has_dates != bound.is_text()) {
      range.refuse("must have only numbers, or only dates");
    }
    is_of_dates |= bound.is_text() && !key.is_indexed_as("integer") && !key.is_indexed_as("float");
    return is_of_dates == bound.is_text() ? bound.dump()
           : is_of_dates                  ? date_of(value)
                                          : collection::json_of(as_number(value));
  });
  return where::member(key.path + (is_of_dates ? ".dates()" : ".numbers()"),
                       has_dates.has_value() ? operators : R"({"$exists":true})");
}

/// A list counts its elements, null and a missing key count 0, and any other value counts 1.
std::string values_count_condition(const Json& bounds, const FilteredKey& key) {
  bool allows[] = {true, true};  // A count of 0, and of 1.
  const std::string operators = bound_operators(bounds, [&](std::string_view name, const Json& at) {
    const std::uint64_t bound = at.whole();
    for (const std::uint64_t count : {0U, 1U}) {
      allows[count] = allows[count] && (count == bound ? name.ends_with('e')
                                                       : name.starts_with('l') == (count < bound));
    }
    return at.dump();
  });
  if (operators == "{}") {
    return std::string(where::kEverything);
  }
  std::vector<std::string> parts{where::test(key.path, "$size", operators)};
  if (allows[0]) {
    parts.insert(parts.end(), {is_missing(key), has_bare_null(key)});
  }
  if (allows[1]) {
    parts.push_back(has_single_value(key));
  }
  return where::any(parts);
}

/// Unlike the conditions of those names, these two flags hold if any one value meets them.
std::string empty_flag_condition(bool is_empty, const FilteredKey& key) {
  return is_empty ? where::any(
                        {is_missing(key), has_bare_null(key), where::test(key.path, "$size", "0")})
                  : has_some_value(key);
}

std::string null_flag_condition(bool is_null, const FilteredKey& key) {
  const std::string has_null = is_null_condition(key);
  return is_null ? has_null : where::any({where::negation(has_null), has_single_value(key)});
}

}  // namespace

const PayloadIndex* payload_index_of(const KeyPath& key, const Schema& schema) {
  const auto found = schema.payload_indexes.find(key.text());
  return found != schema.payload_indexes.end() ? &found->second : nullptr;
}

// As in Qdrant, the first of a count and the two flags overrides all else. Of the other members,
// any one is enough.
std::string field_condition(const Json& condition, const FilteredKey& key) {
  using Translate = std::string (*)(const Json&, const FilteredKey&);
  constexpr std::pair<std::string_view, Translate> kMembers[] = {
      {"match", match_condition},
      {"range", range_condition},
      {"geo_bounding_box", geo_box_condition},
      {"geo_radius", geo_radius_condition},
      {"geo_polygon", geo_polygon_condition},
  };
  condition.allow_only({"key", "match", "range", "geo_bounding_box", "geo_radius", "geo_polygon",
                        "values_count", "is_empty", "is_null"});
  std::vector<std::string> parts;
  for (const auto& [name, translate] : kMembers) {
    if (const std::optional<Json> given = condition.find(name)) {
      parts.push_back(translate(*given, key));
    }
  }
  if (const std::optional<Json> bounds = condition.find("values_count")) {
    return values_count_condition(*bounds, key);
  }
  if (const std::optional<Json> flag = condition.find("is_empty")) {
    return empty_flag_condition(flag->boolean(), key);
  }
  if (const std::optional<Json> flag = condition.find("is_null")) {
    return null_flag_condition(flag->boolean(), key);
  }
  if (parts.empty()) {
    condition.refuse(R"(has a key, but no condition on it, such as "match" or "range")");
  }
  return where::any(parts);
}

std::string is_empty_condition(const FilteredKey& key) {
  return where::negation(has_some_value(key));
}

std::string is_null_condition(const FilteredKey& key) { return where::member(key.path, "null"); }

}  // namespace nearfield::server::qdrant
