// Qdrant's `match`. It compares values of one type only, and dates as the text that they are. A
// key's index can change its meaning, as by its tokenizer.
#include <algorithm>
#include <cctype>
#include <vector>

#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/where.h"

namespace nearfield::server::qdrant {
namespace {

/// The values of "value", "any" or "except": all strings, or all integers.
struct MatchValues {
  bool are_integers = false;
  std::vector<Json> items{};
};

MatchValues read_match_values(std::vector<Json> items) {
  const bool are_integers = !items.empty() && !items.front().is_text();
  for (const Json& item : items) {
    if (are_integers ? !item.element().is_int64() : !item.is_text()) {
      item.refuse("is ", item.dump(), ", but a match takes only strings, only 64-bit integers, ",
                  "or one boolean; for other numbers, use a range");
    }
  }
  return {are_integers, std::move(items)};
}

/// A UUID in lower and in upper case, each with and without hyphens.
void write_uuid_spellings(JsonWriter& json, std::string uuid) {
  for (int form = 0; form < 2; ++form) {
    std::string upper = uuid;
    std::ranges::transform(upper, upper.begin(),
                           [](char digit) { return static_cast<char>(std::toupper(digit)); });
    json.text(uuid).text(upper);
    std::erase(uuid, '-');
  }
}

/// An index of UUIDs has a say only if every operand is one.
bool are_indexed_uuids(const FilteredKey& key, const MatchValues& values) {
  return key.is_indexed_as("uuid") && !values.are_integers &&
         std::ranges::all_of(values.items, [](const Json& item) {
           return PointId::parse(item.text()).value_or(PointId()).is_uuid;
         });
}

/// The key's values of the operands' type, under an operator that takes a list.
std::string compare_with_values(const FilteredKey& key, std::string_view name,
                                const MatchValues& values) {
  JsonWriter json;
  json.begin_list();
  const bool are_uuids = are_indexed_uuids(key, values);
  for (const Json& item : values.items) {
    json.value(item.element());
    if (are_uuids) {
      write_uuid_spellings(json, PointId::parse(item.text())->text());
    }
  }
  json.end_list();
  if (!values.are_integers || !key.is_indexed_as("integer")) {
    return where::test(key.path + (values.are_integers ? ".integers()" : ".strings()"), name,
                       json.take());
  }
  // An index of integers has the whole floats too.
  JsonWriter operators;
  operators.begin_object().key(name).raw(json.take());
  if (name == "$except") {
    operators.key("$mod").raw("[1,0]");
  }
  return where::member(key.path + ".numbers()", operators.end_object().take());
}

std::string match_any(const FilteredKey& key, const MatchValues& values) {
  std::string among = compare_with_values(key, "$in", values);
  if (values.are_integers || key.is_nested || key.path.substr(2) != kOriginalIdKey) {
    return among;
  }
  JsonWriter ids;
  ids.begin_list();
  for (const Json& item : values.items) {
    if (!PointId::parse(item.text())) {
      ids.text(item.text());
    }
  }
  return where::any({among, where::test("$id", "$in", ids.end_list().take())});
}

/// A value of any other type counts as different, except null. An index holds no such values.
std::string match_except(const FilteredKey& key, const MatchValues& values) {
  std::string other_value = compare_with_values(key, "$except", values);
  if (values.are_integers ? key.is_indexed_as("integer")
                          : key.is_indexed_as("keyword") || are_indexed_uuids(key, values)) {
    return other_value;
  }
  const std::string other_types = std::string(R"(["boolean","float","object",)") +
                                  (values.are_integers ? R"("string")" : R"("integer")");
  return where::any({other_value, where::test(key.path + ".type()", "$in", other_types + "]"),
                     where::test(key.path + "[*].type()", "$in", other_types + R"(,"list"])")});
}

/// Writes the settings of a text index as those of $tokens.
void write_token_settings(JsonWriter& json, const Json& params, const Json& text) {
  const auto refuse_setting = [&](std::string_view setting, std::string_view advice) {
    text.refuse("cannot be matched, since the key's text index has ", setting,
                ", which nearfield does not support; create the index again with ", advice);
  };
  for (const auto& [theirs, ours] :
       {std::pair{"lowercase", "lowercase"}, std::pair{"ascii_folding", "strip_accents"},
        std::pair{"min_token_len", "min_length"}, std::pair{"max_token_len", "max_length"}}) {
    if (const std::optional<Json> setting = params.find(theirs)) {
      json.key(ours).value(setting->element());
    }
  }
  if (const std::optional<Json> tokenizer = params.find("tokenizer")) {
    if (const std::string_view name = tokenizer->text();
        name != "word" && name != "whitespace" && name != "prefix") {
      refuse_setting("the tokenizer " + tokenizer->dump(), R"("word", "whitespace" or "prefix")");
    }
    json.key("split").text(tokenizer->text() == "whitespace" ? "whitespace" : "words");
    json.key("prefix").boolean(tokenizer->text() == "prefix");
  }
  if (const std::optional<Json> stemmer = params.find("stemmer");
      stemmer && stemmer->find("language")) {
    json.key("stem").text(stemmer->at("language").text());
  }
  if (const std::optional<Json> words = params.find("stopwords")) {
    if (words->is_text() || (words->find("languages") && !words->at("languages").items().empty())) {
      refuse_setting("a language's stopwords", R"(the words listed under "custom")");
    }
    if (const std::optional<Json> custom = words->find("custom")) {
      json.key("stop_words").value(custom->element());
    }
  }
}

/// `mode` is that of $tokens.
std::string match_text(const FilteredKey& key, std::string_view mode, const Json& text) {
  const bool has_index = key.is_indexed_as("text");
  JsonWriter json;
  json.begin_object().key(mode).text(text.text());
  json.key("per_string").boolean(!has_index || key.is_nested);
  if (has_index && !key.index->params.empty()) {
    const JsonDocument params(key.index->params);
    write_token_settings(json, params.root(), text);
  }
  return where::test(key.path, "$tokens", json.end_object().take());
}

}  // namespace

std::string match_condition(const Json& match, const FilteredKey& key) {
  const auto only = [&](std::string_view name) {
    std::optional<Json> operand = match.find(name);
    if (operand) {
      match.allow_only({name});
    }
    return operand;
  };
  if (const std::optional<Json> value = only("value")) {
    return value->is_boolean() ? where::member(key.path + ".booleans()", value->dump())
                               : match_any(key, read_match_values({*value}));
  }
  if (const std::optional<Json> values = only("any")) {
    return match_any(key, read_match_values(values->items()));
  }
  if (const std::optional<Json> values = only("except")) {
    return match_except(key, read_match_values(values->items()));
  }
  for (const auto& [name, ours] :
       {std::pair{"prefix", "$prefix"}, std::pair{"substring", "$contains"}}) {
    if (const std::optional<Json> part = only(name)) {
      return where::test(key.path + ".strings()", ours, JsonWriter().text(part->text()).take());
    }
  }
  for (const auto& [name, mode] :
       {std::pair{"text", "all"}, std::pair{"text_any", "any"}, std::pair{"phrase", "phrase"}}) {
    if (const std::optional<Json> text = only(name)) {
      return match_text(key, mode, *text);
    }
  }
  match.refuse("must have one of value, any, except, prefix, substring, text, text_any and phrase");
}

}  // namespace nearfield::server::qdrant
