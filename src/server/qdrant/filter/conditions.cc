#include "server/qdrant/filter/conditions.h"

#include <vector>

#include "collection/filter/value.h"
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

std::string is_missing(const FilteredKey& key) {
  return where::test(key.path + ".type()", "$exists", "false");
}

/// Bounds as operators. `check` sees each bound with its name.
template <class Check>
std::string bound_operators(const Json& bounds, const Check& check) {
  bounds.allow_only({"lt", "lte", "gt", "gte"});
  JsonWriter json;
  json.begin_object();
  for (const std::string_view name : kBoundNames) {
    if (const std::optional<Json> bound = bounds.find(name)) {
      check(name, *bound);
      json.key(std::string("$").append(name)).value(bound->element());
    }
  }
  return json.end_object().take();
}

std::string range_condition(const Json& range, const FilteredKey& key) {
  std::optional<bool> is_of_dates;
  const std::string operators = bound_operators(range, [&](std::string_view, const Json& bound) {
    is_of_dates = is_of_dates.value_or(bound.is_text());
    if (*is_of_dates) {
      static_cast<void>(read_date(bound));
    } else {
      static_cast<void>(bound.number());
    }
  });
  return is_of_dates ? where::member(key.path + (*is_of_dates ? ".dates()" : ".numbers()"), operators)
                     : where::test(key.path + ".numbers()", "$exists", "true");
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
  });
  if (operators == "{}") {
    return std::string(where::kEverything);
  }
  std::vector<std::string> parts{where::test(key.path, "$size", operators)};
  if (allows[0]) {
    parts.insert(parts.end(), {is_missing(key), is_null_condition(key)});
  }
  if (allows[1]) {
    parts.push_back(has_single_value(key));
  }
  return where::any(parts);
}

/// Unlike the conditions of those names, these two flags hold if any one value meets them.
std::string empty_flag_condition(bool is_empty, const FilteredKey& key) {
  return is_empty ? where::any({is_missing(key), is_null_condition(key),
                                where::test(key.path, "$size", "0")})
                  : has_some_value(key);
}

std::string null_flag_condition(bool is_null, const FilteredKey& key) {
  const std::string has_null = where::member(key.path, "null");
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

std::string is_null_condition(const FilteredKey& key) {
  return where::member(key.path + ".type()", R"("null")");
}

std::string_view read_date(const Json& date) {
  if (!collection::moment_of(collection::string_value(date.text()))) {
    date.refuse("is ", date.dump(), ", but must be a date such as 2024-03-01T18:00:00Z");
  }
  return date.text();
}

}  // namespace nearfield::server::qdrant
