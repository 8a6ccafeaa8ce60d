#include "server/qdrant/filter/filter.h"

#include <cstdint>
#include <limits>
#include <set>
#include <vector>

#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/where.h"

namespace nearfield::server::qdrant {
namespace {

/// The library builds a column over all the points for each key of a filter.
constexpr std::size_t kMostKeysOfFilter = 256;

/// A null member counts as missing, so {"has_id": null} would be a filter that every point meets.
void refuse_null_conditions(const Json& filter) {
  for (const dom::key_value_pair member : dom::object(filter.element())) {
    const std::string_view name = member.key;
    if (name != "must" && name != "should" && name != "must_not" && name != "min_should") {
      filter.refuse("has null for \"", name, "\", which needs a value");
    }
  }
}

/// Translates the filters on a point, or those on the objects of one of its lists.
class FilterTranslator {
 public:
  /// `keys` collects those of the whole filter.
  FilterTranslator(const Schema& schema, std::set<std::string_view>& keys, KeyPath objects = {})
      : schema_(schema), keys_(keys), objects_(std::move(objects)) {}

  [[nodiscard]] std::string condition(const Json& given) const {
    if (const std::optional<Json> key = given.find("key")) {
      return field_condition(given, filtered_key(*key));
    }
    using Translate = std::string (FilterTranslator::*)(const Json&) const;
    constexpr std::pair<std::string_view, Translate> kKinds[] = {
        {"is_empty", &FilterTranslator::is_empty}, {"is_null", &FilterTranslator::is_null},
        {"has_id", &FilterTranslator::has_id},     {"has_vector", &FilterTranslator::has_vector},
        {"slice", &FilterTranslator::slice},       {"nested", &FilterTranslator::nested},
    };
    for (const auto& [name, translate] : kKinds) {
      if (const std::optional<Json> operand = given.find(name)) {
        given.allow_only({name});
        return (this->*translate)(*operand);
      }
    }
    return filter(given);
  }

 private:
  [[nodiscard]] std::string filter(const Json& given) const {
    given.allow_only({"must", "should", "must_not", "min_should"});
    refuse_null_conditions(given);
    std::vector<std::string> parts = conditions(given.find("must"));
    for (const std::string& part : conditions(given.find("must_not"))) {
      parts.push_back(where::negation(part));
    }
    // As in Qdrant, every point meets an empty `should`, but no object of a list does.
    const std::optional<Json> should = given.find("should");
    if (const std::vector<std::string> choices = conditions(should);
        !choices.empty() || (should && !objects_.steps.empty())) {
      parts.push_back(where::any(choices));
    }
    if (const std::optional<Json> some = given.find("min_should")) {
      parts.push_back(min_should(*some));
    }
    return where::all(parts);
  }

  /// A clause is a list of conditions, or one.
  [[nodiscard]] std::vector<std::string> conditions(const std::optional<Json>& clause) const {
    std::vector<std::string> parts;
    if (clause) {
      for (const Json& one : clause->is_list() ? clause->items() : std::vector{*clause}) {
        parts.push_back(condition(one));
      }
    }
    return parts;
  }

  [[nodiscard]] std::string min_should(const Json& given) const {
    given.allow_only({"conditions", "min_count"});
    std::vector<std::string> parts = conditions(given.at("conditions"));
    std::uint64_t count = given.at("min_count").whole(1);
    const std::size_t sure = std::erase(parts, where::kEverything);
    if (count <= sure || count > sure + parts.size()) {
      return std::string(count <= sure ? where::kEverything : where::kNothing);
    }
    count -= sure;
    JsonWriter json;
    json.begin_object().key("count").whole(count).key("of").begin_list();
    for (const std::string& part : parts) {
      json.raw(part);
    }
    return where::member("$atLeast", json.end_list().end_object().take());
  }

  [[nodiscard]] std::string is_empty(const Json& field) const {
    field.allow_only({"key"});
    return is_empty_condition(filtered_key(field.at("key")));
  }

  [[nodiscard]] std::string is_null(const Json& field) const {
    field.allow_only({"key"});
    return is_null_condition(filtered_key(field.at("key")));
  }

  [[nodiscard]] std::string has_id(const Json& ids) const {
    JsonWriter json;
    json.begin_list();
    for (const std::string& id : schema_.record_ids(ids)) {
      json.text(id);
    }
    return on_point(where::test("$id", "$in", json.end_list().take()));
  }

  [[nodiscard]] std::string has_vector(const Json& name) const {
    const auto found = schema_.vectors.find(name.text());
    return found == schema_.vectors.end()
               ? std::string(where::kNothing)
               : on_point(where::member("$has", JsonWriter().text(found->second.field).take()));
  }

  [[nodiscard]] std::string slice(const Json& given) const {
    given.allow_only({"total", "index"});
    const std::uint64_t total =
        given.at("total").whole(1, std::numeric_limits<std::uint32_t>::max());
    const std::uint64_t index = given.at("index").whole(0, total - 1);
    return on_point(where::test(
        "$id", "$slice", JsonWriter().begin_list().whole(index).whole(total).end_list().take()));
  }

  [[nodiscard]] std::string nested(const Json& given) const {
    given.allow_only({"key", "filter"});
    KeyPath list = read_key(given.at("key"));
    if (list.steps.back().kind == KeyPath::Step::Kind::kEach) {
      list.steps.pop_back();
    }
    KeyPath objects = from_point(list);
    objects.steps.push_back({.kind = KeyPath::Step::Kind::kEach});
    const FilterTranslator inner(schema_, keys_, std::move(objects));
    return where::test(list.where_key(), "$elemMatch", inner.filter(given.at("filter")));
  }

  [[nodiscard]] KeyPath read_key(const Json& text) const {
    keys_.insert(text.text());
    if (keys_.size() > kMostKeysOfFilter) {
      text.refuse("is one too many: a filter may have ", kMostKeysOfFilter, " different keys");
    }
    return KeyPath::read(text);
  }

  /// A condition that no object of a list can meet.
  [[nodiscard]] std::string on_point(std::string translated) const {
    return objects_.steps.empty() ? std::move(translated) : std::string(where::kNothing);
  }

  [[nodiscard]] KeyPath from_point(const KeyPath& key) const {
    KeyPath whole = objects_;
    whole.steps.insert(whole.steps.end(), key.steps.begin(), key.steps.end());
    return whole;
  }

  /// Inside a list, only a text index has any say.
  [[nodiscard]] FilteredKey filtered_key(const Json& text) const {
    const KeyPath key = read_key(text);
    const bool is_nested = !objects_.steps.empty();
    const PayloadIndex* index = payload_index_of(is_nested ? from_point(key) : key, schema_);
    const bool is_heeded = index != nullptr && (!is_nested || index->type == "text");
    return {.path = key.where_key(), .index = is_heeded ? index : nullptr, .is_nested = is_nested};
  }

  const Schema& schema_;
  std::set<std::string_view>& keys_;
  KeyPath objects_;  ///< The path to those objects. It has no steps for a point.
};

}  // namespace

std::string where_of(const std::optional<Json>& filter, const Schema& schema) {
  std::set<std::string_view> keys;
  return filter ? FilterTranslator(schema, keys).condition(*filter)
                : std::string(where::kEverything);
}

}  // namespace nearfield::server::qdrant
