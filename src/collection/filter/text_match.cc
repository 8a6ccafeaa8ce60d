#include "collection/filter/text_match.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "collection/text/analyzer.h"

namespace nearfield::collection {
namespace {

/// The position after the character of UTF-8 at `position`.
std::size_t next_character(std::string_view text, std::size_t position) noexcept {
  do {
    ++position;
  } while (position < text.size() && (static_cast<unsigned char>(text[position]) & 0xC0) == 0x80);
  return position;
}

/// Each word of spaced text, with the spaces around it.
std::vector<std::string> each_spaced(std::string_view spaced) {
  std::vector<std::string> words;
  for (std::size_t start = 0; start + 1 < spaced.size();) {
    const std::size_t end = spaced.find(' ', start + 1);
    words.emplace_back(spaced.substr(start, end + 1 - start));
    start = end;
  }
  return words;
}

bool read_stop_words(dom::element list, std::vector<std::string>& words) {
  if (!list.is_array()) {
    return false;
  }
  for (const dom::element word : dom::array(list)) {
    if (!word.is_string()) {
      return false;
    }
    words.emplace_back(static_cast<std::string_view>(word));
  }
  return true;
}

/// Returns false for an unknown name, or a value of the wrong type.
bool read_token_rule(std::string_view name, dom::element value, TokenRules& rules) {
  const auto read = [&](auto& setting) { return value.get(setting) == simdjson::SUCCESS; };
  std::string_view text;
  if (name == "split" && read(text)) {
    rules.splits_at_whitespace = text == "whitespace";
    return text == "whitespace" || text == "words";
  }
  if (name == "stem" && read(text)) {
    rules.stem_language = text;
    check_language(rules.stem_language);
    return true;
  }
  return (name == "lowercase" && read(rules.lowercases)) ||
         (name == "strip_accents" && read(rules.strips_accents)) ||
         (name == "prefix" && read(rules.is_for_prefixes)) ||
         (name == "min_length" && read(rules.min_length)) ||
         (name == "max_length" && read(rules.max_length)) ||
         (name == "stop_words" && read_stop_words(value, rules.stop_words));
}

/// The pieces of text to look for among a record's spaced tokens.
std::vector<std::string> pieces_of(std::string_view text, bool is_phrase, TokenRules rules) {
  if (rules.is_for_prefixes && !is_phrase) {
    rules.stop_words.clear();  // "the" may be the start of "theory".
  }
  const std::string spaced = spaced_tokens(text, rules);
  std::vector<std::string> pieces =
      is_phrase && spaced.size() > 1 ? std::vector{spaced} : each_spaced(spaced);
  if (rules.is_for_prefixes) {
    std::ranges::for_each(pieces, [](std::string& piece) { piece.pop_back(); });
  }
  return pieces;
}

bool has_all_pieces(std::string_view lines, const std::vector<std::string>& pieces,
                    bool are_in_one_line) {
  while (!lines.empty() && !pieces.empty()) {
    const std::string_view part = are_in_one_line ? lines.substr(0, lines.find('\n') + 1) : lines;
    if (std::ranges::all_of(pieces, [&](const auto& piece) { return has_text(part, piece); })) {
      return true;
    }
    lines.remove_prefix(part.size());
  }
  return false;
}

}  // namespace

// After a mismatch, only the latest % need take one more character.
bool is_like(std::string_view text, std::string_view pattern) noexcept {
  std::size_t in_text = 0;
  std::size_t in_pattern = 0;
  std::optional<std::size_t> after_percent;
  std::size_t end_of_run = 0;
  while (in_text < text.size()) {
    const std::string_view rest = pattern.substr(in_pattern);
    const std::size_t escape = rest.size() > 1 && rest.front() == '\\' ? 1 : 0;
    if (rest.starts_with('%')) {
      after_percent = ++in_pattern;
      end_of_run = in_text;
    } else if (rest.starts_with('_')) {
      ++in_pattern;
      in_text = next_character(text, in_text);
    } else if (!rest.empty() && rest[escape] == text[in_text]) {
      in_pattern += escape + 1;
      ++in_text;
    } else if (after_percent) {
      in_pattern = *after_percent;
      in_text = end_of_run = next_character(text, end_of_run);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%', in_pattern) == std::string_view::npos;
}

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

TokenQuery parse_token_query(dom::element operand, std::string_view subject) {
  TokenRules rules;
  bool is_per_string = false;
  std::vector<dom::key_value_pair> searches;
  if (operand.is_object()) {
    for (const dom::key_value_pair member : dom::object(operand)) {
      if (member.key == "all" || member.key == "any" || member.key == "phrase") {
        searches.push_back(member);
      } else if (member.key == "per_string" ? member.value.get(is_per_string) != simdjson::SUCCESS
                                            : !read_token_rule(member.key, member.value, rules)) {
        refuse(subject, " has a wrong \"", member.key, "\" in $tokens, whose settings are ",
               R"(split ("words" or "whitespace"), the booleans lowercase, strip_accents, )",
               "prefix and per_string, min_length, max_length, a list of stop_words, and stem (a "
               "language)");
      }
    }
  }
  if (searches.size() != 1 || !searches.front().value.is_string()) {
    refuse(subject, R"( needs a string for one of "all", "any" and "phrase" in $tokens)");
  }
  rules.prepare_stop_words();
  const auto [mode, text] = searches.front();
  std::vector pieces = pieces_of(static_cast<std::string_view>(text), mode == "phrase", rules);
  return {rules, [pieces = std::move(pieces), needs_all = mode == "all",
                  is_per_string](std::string_view lines) {
            return needs_all ? has_all_pieces(lines, pieces, is_per_string)
                             : std::ranges::any_of(
                                   pieces, [&](const auto& one) { return has_text(lines, one); });
          }};
}

}  // namespace nearfield::collection
