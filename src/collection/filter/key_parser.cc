#include "collection/filter/key_parser.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/errors.h"
#include "collection/filter/filter.h"
#include "collection/filter/operators.h"
#include "collection/filter/slice.h"
#include "collection/filter/text_match.h"

namespace nearfield::collection {
namespace {

using Kind = Condition::Kind;

/// The path from a record to `inner` in the objects of its list, if the two are of one notation.
std::optional<Path> path_through(Path list, const Path& inner) {
  if (inner.is_displaced || list.json_path.has_value() != inner.json_path.has_value()) {
    return std::nullopt;
  }
  list.parts.insert(list.parts.end(), inner.parts.begin(), inner.parts.end());
  if (list.json_path) {
    std::vector<JsonPath::Step>& steps = list.json_path->steps;
    steps.emplace_back(JsonPath::EachElement());
    steps.insert(steps.end(), inner.json_path->steps.begin(), inner.json_path->steps.end());
    list.json_path->function = inner.json_path->function;
  }
  return list;
}

/// What a record must meet if an object of its list at `list` is to meet `inner`. Columns answer
/// that, which leaves few records to be parsed.
Condition implied_by(const Condition& inner, const Path& list) {
  if (inner.kind == Kind::kTest) {
    std::optional<Path> path = path_through(list, inner.test.subject.path);
    if (!path) {
      return {};
    }
    Test test = inner.test;
    test.subject.path = *std::move(path);
    return as_condition(std::move(test));
  }
  if (inner.kind != Kind::kAll && inner.kind != Kind::kAny) {
    return {};
  }
  std::vector<Condition> parts;
  parts.reserve(inner.parts.size());
  for (const Condition& part : inner.parts) {
    parts.push_back(implied_by(part, list));
  }
  return joined(inner.kind, std::move(parts));
}

/// Whether a condition tests what only a whole record has.
bool needs_record(const Condition& condition) {
  return condition.kind == Kind::kField || condition.test.subject.is_of_id() ||
         std::ranges::any_of(condition.parts, needs_record);
}

std::optional<std::pair<std::int64_t, std::int64_t>> two_integers(dom::element list) {
  std::pair<std::int64_t, std::int64_t> pair;
  const bool is_valid = list.at(0).get(pair.first) == simdjson::SUCCESS &&
                        list.at(1).get(pair.second) == simdjson::SUCCESS &&
                        dom::array(list).size() == 2;
  return is_valid ? std::optional(pair) : std::nullopt;
}

/// Parses the operators on one key. A new operator is added in `apply`.
class KeyParser {
 public:
  KeyParser(std::string_view key, Subject subject) : key_(key), subject_(std::move(subject)) {}

  [[nodiscard]] Condition parse(dom::element given) && {
    if (!given.is_object()) {
      apply("$eq", given);
    } else if (dom::object(given).size() == 0) {
      refuse_here("has {}, but needs a value or an operator");
    } else {
      for (const auto [name, operand] : dom::object(given)) {
        apply(name, operand);
      }
    }
    if (!words_.empty()) {
      require_words();
    }
    for (auto& [kind, test] : tests_) {
      parts_.push_back(as_condition(std::move(test)));
    }
    return joined(Kind::kAll, std::move(parts_));
  }

 private:
  [[nodiscard]] std::string name_here() const { return concat("the filter on \"", key_, '"'); }

  template <class... Parts>
  [[noreturn]] void refuse_here(const Parts&... parts) const {
    refuse(name_here(), " ", parts...);
  }

  [[nodiscard]] bool is_id() const noexcept { return subject_.kind == Subject::Kind::kId; }

  /// One and the same value must meet all the operators that narrow this test.
  [[nodiscard]] Test& test_of(Subject::Kind kind) {
    Test& test = tests_[kind];
    test.subject = {subject_.path, kind};
    return test;
  }

  void apply(std::string_view name, dom::element operand) {
    if (name == "$eq" || name == "$in") {
      require_equal(test_of(subject_.kind), name, operand);
    } else if (name == "$ne" || name == "$nin") {
      Test equals{.subject = subject_};
      require_equal(equals, name, operand);
      parts_.push_back(negated(as_condition(std::move(equals))));
    } else if (name == "$gt" || name == "$gte" || name == "$lt" || name == "$lte") {
      require_bound(test_of(subject_.kind), {scalar(name, operand), name.ends_with('e')},
                    name[1] == 'g');
    } else if (subject_.kind == Subject::Kind::kSizes) {
      refuse_here("has \"", name, "\" in $size, which takes a number, ",
                  "or $eq, $ne, $gt, $gte, $lt, $lte, $in and $nin");
    } else if (name == "$exists") {
      require_existence(operand);
    } else if (name == "$except") {
      Test& test = test_of(subject_.kind);
      require_other_value(test, operands(test, name, operand));
    } else if (name == "$mod" && !is_id()) {
      require_modulo(operand);
    } else if (subject_.kind == Subject::Kind::kIdNumber) {
      refuse_here("has \"", name, "\", but takes only the operators of a number");
    } else {
      apply_to_text(name, operand);
    }
  }

  void apply_to_text(std::string_view name, dom::element operand) {
    if (name == "$prefix") {
      require_prefix(test_of(subject_.kind), text(name, operand));
    } else if (name == "$contains") {
      require_text(test_of(subject_.kind), [part = text(name, operand)](std::string_view whole) {
        return has_text(whole, part);
      });
    } else if (name == "$like") {
      const std::string_view pattern = text(name, operand);
      require_prefix(test_of(subject_.kind), pattern.substr(0, pattern.find_first_of("%_\\")));
      require_text(test_of(subject_.kind),
                   [pattern](std::string_view whole) { return is_like(whole, pattern); });
    } else if (name == "$words") {
      words_ = spaced_words(text(name, operand));
    } else if (name == "$slice" && is_id()) {
      require_slice(operand);
    } else if (is_id()) {
      refuse_here("has \"", name, "\", but an id takes only the operators of a string, and $slice");
    } else if (name == "$tokens") {
      TokenQuery query = parse_token_query(operand, name_here());
      Test test{.subject = {subject_.path, Subject::Kind::kTokens, std::move(query.rules)}};
      require_text(test, query.matches);
      parts_.push_back(as_condition(std::move(test)));
    } else {
      apply_to_structure(name, operand);
    }
  }

  void apply_to_structure(std::string_view name, dom::element operand) {
    if (subject_.path.has_function()) {
      refuse_here("has \"", name, "\", but a function's values take only the operators of ",
                  "strings and numbers");
    } else if (name == "$size") {
      const Subject sizes{subject_.path, Subject::Kind::kSizes};
      parts_.push_back(as_condition({.subject = sizes}));  // So that $ne too needs a list.
      parts_.push_back(KeyParser(key_, sizes).parse(operand));
    } else if (name == "$elemMatch") {
      require_element(operand);
    } else if (name == "$near" || name == "$within") {
      const auto parse_area = name == "$near" ? parse_near : parse_within;
      require_area(test_of(Subject::Kind::kPoints), parse_area(operand, name_here()));
    } else {
      refuse_here(
          "has the unknown operator \"", name,
          "\"; a key takes $eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $except, $exists, $mod, "
          "$prefix, $contains, $like, $words, $tokens, $size, $elemMatch, $near and "
          "$within, and a dot reaches into an object");
    }
  }

  void require_equal(Test& test, std::string_view name, dom::element operand) const {
    require_member(test, operands(test, name, operand));
  }

  /// The values that an operator compares for equality. The test keeps any text that they need.
  [[nodiscard]] std::vector<Value> operands(Test& test, std::string_view name,
                                            dom::element operand) const {
    const auto member = [&](dom::element element) {
      if (is_id() && (element.is_int64() || element.is_uint64())) {
        test.texts.push_back(std::make_shared<std::string>(json_of(value_of(element))));
        return string_value(*test.texts.back());
      }
      return scalar(name, element);
    };
    std::vector<Value> members;
    if (name == "$eq" || name == "$ne") {
      members.push_back(member(operand));
    } else if (!operand.is_array()) {
      refuse_here("needs a list for ", name);
    } else {
      for (const dom::element element : dom::array(operand)) {
        members.push_back(member(element));
      }
    }
    return members;
  }

  void require_modulo(dom::element operand) {
    const std::optional pair = two_integers(operand);
    if (!pair || pair->first == 0) {
      refuse_here("needs two integers for $mod: [divisor, remainder], and no divisor of 0");
    }
    require_remainder(test_of(subject_.kind), pair->first, pair->second);
  }

  void require_slice(dom::element operand) {
    const std::optional pair = two_integers(operand);
    if (!pair || pair->first < 0 || pair->first >= pair->second) {
      refuse_here("needs two integers for $slice: [index, total], with the index from 0 to ",
                  "below the total");
    }
    require_text(test_of(subject_.kind), [slice = *pair](std::string_view id) {
      return std::cmp_equal(slice_hash(id) % static_cast<std::uint64_t>(slice.second), slice.first);
    });
  }

  void require_existence(dom::element operand) {
    if (!operand.is_bool()) {
      refuse_here("needs true or false for $exists");
    }
    Condition exists = as_condition({.subject = subject_});
    parts_.push_back(static_cast<bool>(operand) ? std::move(exists) : negated(std::move(exists)));
  }

  /// A column of words saves analyzing each string for each filter. It cannot serve if that same
  /// string must meet other operators too.
  void require_words() {
    if (is_id() || tests_.contains(subject_.kind)) {
      require_text(test_of(subject_.kind), [wanted = words_](std::string_view whole) {
        return has_words(spaced_words(whole), wanted);
      });
    } else {
      require_text(test_of(Subject::Kind::kWords),
                   [wanted = words_](std::string_view words) { return has_words(words, wanted); });
    }
  }

  void require_element(dom::element operand) {
    if (!operand.is_object()) {
      refuse_here(R"(needs a whole filter for $elemMatch, such as {"year": 2020})");
    }
    for (const dom::key_value_pair member : dom::object(operand)) {
      const std::string_view name = member.key;
      if (!is_filter_key(name)) {
        refuse_here("has ", name, " directly in $elemMatch, which takes a filter on objects; ",
                    "for a list of plain values, leave out $elemMatch");
      }
    }
    Condition inner = parse_filter(dom::object(operand));
    if (needs_record(inner)) {
      refuse_here("tests the id or a field inside $elemMatch, but only a record has those; ",
                  "move it outside");
    }
    parts_.push_back(as_condition({.subject = subject_}));
    parts_.push_back(implied_by(inner, subject_.path));
    parts_.push_back({.kind = Kind::kElement, .test = {.subject = subject_}, .is_costly = true});
    parts_.back().parts.push_back(std::move(inner));
  }

  [[nodiscard]] std::string_view text(std::string_view name, dom::element operand) const {
    if (!operand.is_string()) {
      refuse_here("needs a string for ", name);
    }
    return static_cast<std::string_view>(operand);
  }

  [[nodiscard]] Value scalar(std::string_view name, dom::element operand) const {
    Value value = value_of(operand);
    value.is_plain_text = is_id();
    if (subject_.kind == Subject::Kind::kSizes && value.kind != Value::Kind::kNumber) {
      refuse_here("needs a number for $size");
    }
    if (value.kind == Value::Kind::kContainer) {
      refuse_here("compares with a list or an object, but ", name,
                  " takes strings, numbers, booleans and null; for one of several, use $in");
    }
    if (is_id() && value.kind != Value::Kind::kString) {
      refuse_here("has ", json_of(value), " for ", name, ", but ids are strings; ",
                  "an integer stands for one only in $eq, $ne, $in and $nin");
    }
    return value;
  }

  std::string_view key_;
  Subject subject_;
  std::map<Subject::Kind, Test> tests_;
  std::string words_;  ///< Those of $words, spaced, if it is given.
  std::vector<Condition> parts_;
};

}  // namespace

Condition parse_key(std::string_view key, Subject subject, dom::element given) {
  return KeyParser(key, std::move(subject)).parse(given);
}

}  // namespace nearfield::collection
