// Each expression is compiled to a function of a point, which calls those of its operands.
#include "server/qdrant/query/formula.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "collection/filter/geo.h"
#include "collection/filter/value.h"
#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/filter/key_path.h"

namespace nearfield::server::qdrant {
namespace {

double checked_finite(double value, std::string_view name) {
  if (!std::isfinite(value)) {
    refuse("the formula's ", name, " produced a non-finite number");
  }
  return value;
}

/// Qdrant keeps a formula's constants as float32.
double formula_constant(const Json& number) { return static_cast<float>(number.number()); }

std::optional<double> number_in(dom::element value) {
  return value.is_number() ? std::optional(value.get_double().value_unsafe()) : std::nullopt;
}

/// A date as seconds since 1970.
std::optional<double> seconds_in(dom::element value) {
  const std::optional<collection::Value> moment = moment_of(collection::value_of(value));
  if (!moment) {
    return std::nullopt;
  }
  double fraction = 0;
  for (auto digit = moment->text.rbegin(); digit != moment->text.rend(); ++digit) {
    fraction = (fraction + (*digit - '0')) / 10;
  }
  return moment->number + fraction;
}

/// The number of the prefetch that "$score" or "$score[2]" names.
std::size_t prefetch_named(std::string_view name, const Json& place) {
  constexpr std::string_view kStart = "$score[";
  std::size_t number = 0;
  if (name.starts_with(kStart)) {
    std::from_chars(name.data() + kStart.size(), name.data() + name.size(), number);
  }
  if (name != "$score" && name != concat(kStart, number, ']')) {
    place.refuse("starts with $, so it must be $score, or $score[N] for the prefetch N");
  }
  return number;
}

class FormulaCompiler {
 public:
  FormulaCompiler(const std::optional<Json>& defaults, const Schema& schema, Strings& conditions)
      : schema_(schema), conditions_(conditions) {
    if (!defaults) {
      return;
    }
    for (const auto& [name, value] : defaults->members()) {
      if (name.starts_with('$')) {
        default_scores_[prefetch_named(name, value)] = value.number();
      } else if (const std::optional<KeyPath> key = KeyPath::parse(name)) {
        default_values_[key->text()] = value.element();
      } else {
        value.refuse("is the default of no key of the payload");
      }
    }
  }

  [[nodiscard]] Expression compile(const Json& json) {
    if (++expressions_ > kMaxFormulaExpressions) {
      refuse("a formula has more than ", kMaxFormulaExpressions, " expressions");
    }
    if (json.is_number()) {
      return [value = formula_constant(json)](const FormulaInput&) { return value; };
    }
    if (json.is_text()) {
      return json.text().starts_with('$') ? score(json) : variable(json, "number", number_in);
    }
    for (const auto& [name, operand] : json.members()) {
      if (Expression expression = operand.is_null() ? nullptr : operation(name, operand)) {
        json.allow_only({name});
        return expression;
      }
    }
    return condition(json);
  }

 private:
  /// Null if `name` is no operation's.
  [[nodiscard]] Expression operation(std::string_view name, const Json& operand) {
    static const std::map<std::string_view, double (*)(double)> functions{
        {"abs", [](double x) { return std::abs(x); }},
        {"exp", [](double x) { return std::exp(x); }},
        {"ln", [](double x) { return std::log(x); }},
        {"log10", [](double x) { return std::log10(x); }},
        {"neg", [](double x) { return -x; }},
        {"sqrt", [](double x) { return std::sqrt(x); }}};
    if (const auto found = functions.find(name); found != functions.end()) {
      return [found, x = compile(operand)](const FormulaInput& input) {
        return checked_finite(found->second(x(input)), found->first);
      };
    }
    if (name == "sum" || name == "mult") {
      return name == "sum" ? sum(operand) : product(operand);
    }
    if (name == "div" || name == "pow") {
      return name == "div" ? quotient(operand) : power(operand);
    }
    if (name == "lin_decay" || name == "exp_decay" || name == "gauss_decay") {
      return decay(name, operand);
    }
    if (name == "datetime" || name == "datetime_key") {
      return name == "datetime" ? date(operand) : variable(operand, "date", seconds_in);
    }
    return name == "geo_distance" ? geo_distance(operand) : nullptr;
  }

  [[nodiscard]] std::vector<Expression> compile_all(const Json& list) {
    std::vector<Expression> all;
    for (const Json& item : list.items()) {
      all.push_back(compile(item));
    }
    return all;
  }

  [[nodiscard]] Expression sum(const Json& list) {
    return [terms = compile_all(list)](const FormulaInput& input) {
      double total = 0;
      for (const Expression& term : terms) {
        total += term(input);
      }
      return total;
    };
  }

  /// The factors after a 0 are not evaluated, so a condition can guard them.
  [[nodiscard]] Expression product(const Json& list) {
    return [factors = compile_all(list)](const FormulaInput& input) {
      double total = 1;
      for (const Expression& factor : factors) {
        const double value = factor(input);
        if (value == 0) {
          return 0.0;
        }
        total *= value;
      }
      return total;
    };
  }

  [[nodiscard]] Expression quotient(const Json& json) {
    json.allow_only({"left", "right", "by_zero_default"});
    const std::optional<Json> fallback = json.find("by_zero_default");
    const double by_zero = fallback ? formula_constant(*fallback) : NAN;
    return [left = compile(json.at("left")), right = compile(json.at("right")),
            by_zero](const FormulaInput& input) {
      const double dividend = left(input);
      const double divisor = dividend == 0 ? 1 : right(input);
      return checked_finite(divisor == 0 ? by_zero : dividend / divisor, "div");
    };
  }

  [[nodiscard]] Expression power(const Json& json) {
    json.allow_only({"base", "exponent"});
    return [base = compile(json.at("base")),
            exponent = compile(json.at("exponent"))](const FormulaInput& input) {
      const double x = base(input);
      return checked_finite(std::pow(x, exponent(input)), "pow");
    };
  }

  /// 1 at the target, and `midpoint` at a distance of `scale`.
  [[nodiscard]] Expression decay(std::string_view name, const Json& json) {
    json.allow_only({"x", "target", "scale", "midpoint"});
    const bool is_linear = name == "lin_decay";
    const double scale = json.find("scale") ? formula_constant(json.at("scale")) : 1;
    const double midpoint = json.find("midpoint") ? formula_constant(json.at("midpoint")) : 0.5;
    if (scale <= 0) {
      json.at("scale").refuse("must be above 0");
    }
    if (midpoint < 0 || midpoint > 1 || (!is_linear && (midpoint == 0 || midpoint == 1))) {
      json.at("midpoint").refuse("must be between 0 and 1");
    }
    const std::optional<Json> target = json.find("target");
    return [x = compile(json.at("x")), center = target ? compile(*target) : nullptr, scale,
            midpoint, is_linear, is_gaussian = name == "gauss_decay"](const FormulaInput& input) {
      const double value = x(input);
      const double scales = std::abs(value - (center ? center(input) : 0)) / scale;
      return is_linear ? std::max(0.0, 1 - (1 - midpoint) * scales)
                       : std::pow(midpoint, is_gaussian ? scales * scales : scales);
    };
  }

  [[nodiscard]] static Expression date(const Json& text) {
    const std::optional<double> seconds = seconds_in(text.element());
    if (!seconds) {
      text.refuse("must be a date, such as \"2024-05-17T09:30:00Z\"");
    }
    return [seconds](const FormulaInput&) { return *seconds; };
  }

  [[nodiscard]] Expression geo_distance(const Json& json) const {
    json.allow_only({"origin", "to"});
    const std::optional<collection::Point> origin =
        collection::point_of(json.at("origin").element());
    if (!origin) {
      json.at("origin").refuse("must have a lat from -90 to 90, and a lon from -180 to 180");
    }
    return variable(json.at("to"), "geo point", [origin](dom::element value) {
      const std::optional<collection::Point> point = collection::point_of(value);
      return point ? std::optional(collection::meters_between(*origin, *point)) : std::nullopt;
    });
  }

  /// What `convert` makes of the one value at a key of the payload, or else of its default.
  /// As in Qdrant, null counts as missing only if the key has an index.
  [[nodiscard]] Expression variable(
      const Json& key, std::string_view type,
      std::function<std::optional<double>(dom::element)> convert) const {
    KeyPath path = KeyPath::read(key);
    const auto given = default_values_.find(path.text());
    const auto fallback = given != default_values_.end() ? convert(given->second) : std::nullopt;
    const bool is_indexed = payload_index_of(path, schema_) != nullptr;
    return [path = std::move(path), type, convert = std::move(convert), fallback,
            is_indexed](const FormulaInput& input) {
      std::vector<dom::element> values = path.flat_values_in(input.payload);
      std::erase_if(values, [&](dom::element one) { return is_indexed && one.is_null(); });
      const std::optional<double> value = values.size() == 1 ? convert(values.front())
                                          : values.empty()   ? fallback
                                                             : std::nullopt;
      if (!value) {
        refuse(path.text(), " must be one ", type,
               " in the payload and/or in the formula defaults");
      }
      return *value;
    };
  }

  [[nodiscard]] Expression score(const Json& name) {
    const std::size_t number = prefetch_named(name.text(), name);
    return [number, fallback = default_scores_[number]](const FormulaInput& input) -> double {
      const bool is_found =
          number < input.scores.size() && input.scores[number].contains(input.row);
      return is_found ? input.scores[number].at(input.row) : fallback;
    };
  }

  [[nodiscard]] Expression condition(const Json& json) {
    if (conditions_.size() == kMaxFormulaConditions) {
      refuse("a formula has more than ", kMaxFormulaConditions, " conditions");
    }
    conditions_.push_back(where_of(json, schema_));
    return [number = conditions_.size() - 1](const FormulaInput& input) {
      const auto& passing = input.conditions[number];
      return !passing || passing->contains(input.row) ? 1.0 : 0.0;
    };
  }

  const Schema& schema_;
  Strings& conditions_;
  std::map<std::size_t, double> default_scores_;
  std::map<std::string, dom::element> default_values_;
  std::size_t expressions_ = 0;
};

}  // namespace

Formula read_formula(const Json& query, const Schema& schema) {
  query.allow_only({"formula", "defaults"});
  Formula formula;
  FormulaCompiler compiler(query.find("defaults"), schema, formula.conditions);
  formula.score = [root = compiler.compile(query.at("formula"))](const FormulaInput& input) {
    return checked_finite(static_cast<float>(root(input)), "result");
  };
  return formula;
}

}  // namespace nearfield::server::qdrant
