#include "collection/filter/filter.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/errors.h"
#include "collection/filter/besides.h"

namespace nearfield::collection {
namespace {

using Kind = Condition::Kind;

Condition as_condition(Test test) {
  const bool is_costly = !test.values.predicates.empty();
  return {.kind = Kind::kTest, .test = std::move(test), .is_costly = is_costly};
}

Condition joined(Kind kind, std::vector<Condition> parts) {
  const bool is_costly = std::ranges::any_of(parts, &Condition::is_costly);
  if (is_costly) {
    std::ranges::stable_sort(parts, {}, &Condition::is_costly);
  }
  return {.kind = kind, .parts = std::move(parts), .is_costly = is_costly};
}

Condition negated(Condition condition) {
  std::vector<Condition> parts;
  parts.push_back(std::move(condition));
  return joined(Kind::kNone, std::move(parts));
}

/// Narrows a test to the values that equal one of the operands.
void require_member(Test& test, std::vector<Value> operands) {
  std::vector<Value> moments;
  for (const Value& operand : operands) {
    if (const std::optional<Value> moment = moment_of(operand)) {
      moments.push_back(*moment);
      test.has_date_operand = true;
    }
  }
  test.values.keep_members(std::move(operands));
  test.date_moments.keep_members(std::move(moments));  // No other operand can equal a date.
}

/// Narrows a test to the values that are above the operand, or else below it.
void require_bound(Test& test, const ValueSet::Bound& operand, bool above) {
  test.values.keep_side(operand, above);
  if (const std::optional<Value> moment = moment_of(operand.value)) {
    test.date_moments.keep_side({*moment, operand.is_included}, above);
    test.has_date_operand = true;
  } else {
    test.date_texts.keep_side(operand, above);
  }
}

/// Narrows a test to the strings that begin with a prefix. It takes dates as text, as do the next.
void require_prefix(Test& test, std::string_view prefix) {
  const auto end =
      std::make_shared<std::string>(concat(prefix, '\xFF'));  // No UTF-8 has that byte.
  for (ValueSet* set : {&test.values, &test.date_texts}) {
    set->keep_side({string_value(prefix), true}, /*above=*/true);
    set->keep_side({string_value(*end), false, end}, /*above=*/false);
  }
}

/// Narrows a test to the strings that meet a predicate.
void require_text(Test& test, const std::function<bool(std::string_view)>& predicate) {
  for (ValueSet* set : {&test.values, &test.date_texts}) {
    set->keep_side({string_value(""), true}, /*above=*/true);
    set->predicates.emplace_back([predicate](const Value& value) { return predicate(value.text); });
  }
}

/// Narrows a test to the values that equal none of `known`. Unlike $nin, it holds for a list that
/// has known values too.
void require_other_value(Test& test, dom::array known) {
  std::vector<Value> values;
  for (const dom::element element : known) {
    values.push_back(comparable(value_of(element)));
  }
  std::ranges::sort(values);
  test.values.upper.is_included = false;  // Lists and objects make no groups.
  test.values.predicates.emplace_back([values = std::move(values)](const Value& value) {
    return !std::ranges::binary_search(values, comparable(value));
  });
}

/// Narrows a test of places to those in an area.
void require_area(Test& test, Area area) {
  test.values.keep_side({{Value::Kind::kNumber, area.south}, true}, /*above=*/true);
  // A value's remainder sorts before its text, so this bound is past every longitude.
  test.values.keep_side({{Value::Kind::kNumber, area.north, 1}, false}, /*above=*/false);
  test.values.predicates.emplace_back([contains = std::move(area.contains)](const Value& value) {
    return contains(point_in(value));
  });
}

bool has_text(std::string_view whole, std::string_view part) {
  return whole.find(part) != std::string_view::npos;
}

/// Whether one result of `spaced_words` has all the words of another, of which there are some.
bool has_words(std::string_view words, std::string_view wanted) {
  for (std::size_t start = 0; start + 1 < wanted.size();) {
    const std::size_t end = wanted.find(' ', start + 1);
    if (!has_text(words, wanted.substr(start, end + 1 - start))) {
      return false;
    }
    start = end;
  }
  return wanted.size() > 1;
}

/// What a record must meet if an object of its list at `list` is to meet `inner`. Columns answer
/// that, which leaves few records to be parsed.
Condition implied_by(const Condition& inner, const Path& list) {
  if (inner.kind == Kind::kTest) {
    Test test = inner.test;
    Path& path = test.subject.path;
    path.parts.insert(path.parts.begin(), list.parts.begin(), list.parts.end());
    path.is_displaced = list.is_displaced;
    return inner.test.subject.path.is_displaced ? Condition() : as_condition(std::move(test));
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

bool tests_id(const Condition& condition) {
  return condition.test.subject.kind == Subject::Kind::kId ||
         std::ranges::any_of(condition.parts, tests_id);
}

Condition parse_filter(dom::object filter);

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
    } else if (name == "$prefix") {
      require_prefix(test_of(subject_.kind), text(name, operand));
    } else if (name == "$contains") {
      require_text(test_of(subject_.kind), [part = text(name, operand)](std::string_view whole) {
        return has_text(whole, part);
      });
    } else if (name == "$words") {
      words_ = spaced_words(text(name, operand));
    } else if (is_id()) {
      refuse_here("has \"", name, "\", but an id takes only the operators of a string");
    } else if (name == besides_operator() && operand.is_array()) {
      require_other_value(test_of(subject_.kind), dom::array(operand));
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
      refuse_here("has the unknown operator \"", name,
                  "\"; a key takes $eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $exists, $prefix, "
                  "$contains, $words, $size, $elemMatch, $near and $within, "
                  "and a dot reaches into an object");
    }
  }

  void require_equal(Test& test, std::string_view name, dom::element operand) const {
    const auto member = [&](dom::element element) {
      if (is_id() && (element.is_int64() || element.is_uint64())) {
        test.texts.push_back(std::make_shared<std::string>(json_of(value_of(element))));
        return string_value(*test.texts.back());
      }
      return scalar(name, element);
    };
    std::vector<Value> members;
    if (!name.ends_with("in")) {
      members.push_back(member(operand));
    } else if (!operand.is_array()) {
      refuse_here("needs a list for ", name);
    } else {
      for (const dom::element element : dom::array(operand)) {
        members.push_back(member(element));
      }
    }
    require_member(test, std::move(members));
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
      if (name.starts_with('$') && name != "$and" && name != "$or" && name != "$not" &&
          name != "$id") {
        refuse_here("has ", name, " directly in $elemMatch, which takes a filter on objects; ",
                    "for a list of plain values, leave out $elemMatch");
      }
    }
    Condition inner = parse_filter(dom::object(operand));
    if (tests_id(inner)) {
      refuse_here("has $id inside $elemMatch, but only a record has an id; move it outside");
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
    const Value value = value_of(operand);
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

Condition parse_operand(std::string_view name, dom::element operand) {
  if (!operand.is_object()) {
    refuse("the filter's ", name, " takes whole filters, such as {\"year\": 2020}");
  }
  return parse_filter(dom::object(operand));
}

/// See Path::is_displaced.
Condition parse_displaced(dom::object keys) {
  std::vector<Condition> parts;
  for (const auto [key, given] : keys) {
    parts.push_back(KeyParser(key, {{split_key(key), /*is_displaced=*/true}}).parse(given));
  }
  return joined(Kind::kAll, std::move(parts));
}

Condition parse_operator(std::string_view name, dom::element operand) {
  if (name == "$not") {
    return negated(parse_operand(name, operand));
  }
  if (name == "$displaced" && operand.is_object()) {
    return parse_displaced(dom::object(operand));
  }
  if (name != "$and" && name != "$or") {
    refuse("the filter has the unknown operator \"", name,
           "\"; filters are joined by $and, $or and $not, $id is the record's id, "
           "and a backslash escapes a key's leading $");
  }
  if (!operand.is_array() || dom::array(operand).size() == 0) {
    refuse("the filter's ", name, " needs a list of at least one filter");
  }
  std::vector<Condition> parts;
  for (const dom::element part : dom::array(operand)) {
    parts.push_back(parse_operand(name, part));
  }
  return joined(name == "$and" ? Kind::kAll : Kind::kAny, std::move(parts));
}

Condition parse_filter(dom::object filter) {
  std::vector<Condition> parts;
  for (const auto [key, given] : filter) {
    parts.push_back(key.starts_with('$') && key != "$id"
                        ? parse_operator(key, given)
                        : KeyParser(key, subject_of(key)).parse(given));
  }
  return joined(Kind::kAll, std::move(parts));
}

bool always_holds(const Condition& condition) {
  return condition.kind == Kind::kAll
             ? std::ranges::all_of(condition.parts, always_holds)
             : condition.kind == Kind::kAny && std::ranges::any_of(condition.parts, always_holds);
}

}  // namespace

void ValueSet::keep_members(std::vector<Value> values) {
  std::ranges::sort(values);
  if (const auto& earlier = members) {
    std::erase_if(values,
                  [&](const Value& value) { return !std::ranges::binary_search(*earlier, value); });
  }
  members = std::move(values);
}

void ValueSet::keep_side(const Bound& bound, bool above) {
  constexpr double kFarthest = std::numeric_limits<double>::infinity();
  const Bound end_of_kind{{bound.value.kind, above ? kFarthest : -kFarthest}, false};
  const Bound& from = above ? bound : end_of_kind;
  const Bound& to = above ? end_of_kind : bound;
  if (from.value > lower.value || (from.value == lower.value && !from.is_included)) {
    lower = from;
  }
  if (to.value < upper.value || (to.value == upper.value && !to.is_included)) {
    upper = to;
  }
}

bool ValueSet::contains(const Value& value) const {
  return (lower.is_included ? value >= lower.value : value > lower.value) &&
         (upper.is_included ? value <= upper.value : value < upper.value) &&
         (!members || std::ranges::binary_search(*members, value)) &&
         std::ranges::all_of(predicates, [&](const Predicate& holds) { return holds(value); });
}

bool Test::passes(const Value& value) const {
  const std::optional<Value> moment = has_date_operand ? moment_of(value) : std::nullopt;
  return moment ? date_moments.contains(*moment) && date_texts.contains(value)
                : values.contains(value);
}

bool Condition::holds(dom::object object) const {
  const auto part_holds = [&](const Condition& part) { return part.holds(object); };
  bool is_found = false;
  switch (kind) {
    case Kind::kAll:
      return std::ranges::all_of(parts, part_holds);
    case Kind::kAny:
      return std::ranges::any_of(parts, part_holds);
    case Kind::kNone:
      return std::ranges::none_of(parts, part_holds);
    case Kind::kTest:
      visit_subject(object, test.subject,
                    [&](const Value& value) { is_found = is_found || test.passes(value); });
      break;
    case Kind::kElement:
      visit_elements(object, test.subject.path, [&](dom::element list, bool /*is_in_list*/) {
        if (!list.is_array()) {
          return;
        }
        for (const dom::element one : dom::array(list)) {
          is_found = is_found || (one.is_object() && parts.front().holds(dom::object(one)));
        }
      });
      break;
  }
  return is_found;
}

Subject subject_of(std::string_view key) {
  return key == "$id" ? Subject{.kind = Subject::Kind::kId} : Subject{.path = {split_key(key)}};
}

Filter::Filter(std::string_view text) : root_(parse_filter(parser_.check(text, "the filter"))) {}

bool Filter::is_empty() const noexcept { return always_holds(root_); }

}  // namespace nearfield::collection
