#include "server/qdrant/filter/key_path.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "nearfield/records.h"

namespace nearfield::server::qdrant {
namespace {

using StepKind = KeyPath::Step::Kind;

/// The length of the start of `text` that can be a key without quotes.
std::size_t bare_key_length(std::string_view text) {
  const auto is_bare = [](char one) {
    return (one >= 'a' && one <= 'z') || (one >= 'A' && one <= 'Z') || (one >= '0' && one <= '9') ||
           one == '_' || one == '-' || static_cast<unsigned char>(one) >= 0x80;
  };
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_bare) - text.begin());
}

/// This and the next remove a step from the start of `text`, if it has one.
std::optional<KeyPath::Step> take_key_step(std::string_view& text) {
  const bool is_quoted = text.starts_with('"');
  const std::size_t end = is_quoted ? text.find_first_of("\"\\", 1) : bare_key_length(text);
  if (is_quoted ? end == std::string_view::npos || text[end] != '"' : end == 0) {
    return std::nullopt;
  }
  KeyPath::Step step{.key = std::string(text.substr(0, end).substr(is_quoted ? 1 : 0))};
  text.remove_prefix(is_quoted ? end + 1 : end);
  return step;
}

std::optional<KeyPath::Step> take_list_step(std::string_view& text) {
  const std::size_t end = text.find(']');
  if (!text.starts_with('[') || end == std::string_view::npos) {
    return std::nullopt;
  }
  KeyPath::Step step{.kind = end == 1 ? StepKind::kEach : StepKind::kIndex};
  std::uint32_t index = 0;
  const auto [last, error] = std::from_chars(text.data() + 1, text.data() + end, index);
  if (end > 1 && (error != std::errc() || last != text.data() + end)) {
    return std::nullopt;
  }
  step.index = index;
  text.remove_prefix(end + 1);
  return step;
}

void collect_at_steps(dom::element element, std::span<const KeyPath::Step> steps,
                      std::vector<dom::element>& found) {
  if (steps.empty()) {
    found.push_back(element);
    return;
  }
  const KeyPath::Step& step = steps.front();
  if (step.kind != StepKind::kEach) {
    dom::element inner;
    auto result = step.kind == StepKind::kKey ? element.at_key(step.key) : element.at(step.index);
    if (std::move(result).get(inner) == simdjson::SUCCESS) {
      collect_at_steps(inner, steps.subspan(1), found);
    }
  } else if (element.is_array()) {
    for (const dom::element inner : dom::array(element)) {
      collect_at_steps(inner, steps.subspan(1), found);
    }
  }
}

bool needs_quotes(std::string_view key) { return key.empty() || bare_key_length(key) < key.size(); }

}  // namespace

std::optional<KeyPath> KeyPath::parse(std::string_view text) {
  KeyPath path;
  do {
    const bool has_dot = !path.steps.empty() && text.starts_with('.');
    text.remove_prefix(has_dot ? 1 : 0);
    std::optional<Step> step =
        has_dot || path.steps.empty() ? take_key_step(text) : take_list_step(text);
    if (!step || path.steps.size() == kMaxNesting) {
      return std::nullopt;
    }
    path.steps.push_back(*std::move(step));
  } while (!text.empty());
  return path;
}

KeyPath KeyPath::read(const Json& text) {
  constexpr std::size_t kMostBytes = 4096;
  if (text.text().size() > kMostBytes) {
    text.refuse("has ", text.text().size(), " bytes, but a path may have ", kMostBytes);
  }
  std::optional<KeyPath> path = parse(text.text());
  if (!path) {
    text.refuse("is ", text.dump(), ", but must be a path of up to ", kMaxNesting,
                " steps, such as a.b, a[].b or a[3]; put double quotes around a key that has ",
                "other characters than letters, digits, _ and -");
  }
  return *std::move(path);
}

std::string KeyPath::text() const {
  std::string text;
  for (const Step& step : steps) {
    if (step.kind == StepKind::kKey) {
      text += text.empty() ? "" : ".";
      text += needs_quotes(step.key) ? '"' + step.key + '"' : step.key;
    } else {
      text += step.kind == StepKind::kEach ? "[]" : '[' + std::to_string(step.index) + ']';
    }
  }
  return text;
}

std::string KeyPath::where_key() const {
  std::string key = "$";
  for (const Step& step : steps) {
    if (step.kind == StepKind::kKey) {
      key += needs_quotes(step.key) ? "[\"" + step.key + "\"]" : '.' + step.key;
    } else {
      key += step.kind == StepKind::kEach ? "[*]" : '[' + std::to_string(step.index) + ']';
    }
  }
  return key;
}

std::vector<dom::element> KeyPath::values_in(dom::element payload) const {
  std::vector<dom::element> values;
  collect_at_steps(payload, steps, values);
  return values;
}

std::vector<dom::element> KeyPath::flat_values_in(dom::element payload) const {
  const Step each{.kind = StepKind::kEach};
  std::vector<dom::element> values;
  for (const dom::element value : values_in(payload)) {
    collect_at_steps(value, {&each, value.is_array() ? 1U : 0U}, values);
  }
  return values;
}

}  // namespace nearfield::server::qdrant
