#include "collection/text/token_rules.h"

#include <libstemmer.h>

#include <algorithm>
#include <memory>
#include <new>

#include "collection/text/code_points.h"
#include "collection/text/folding.h"

namespace nearfield::collection {
namespace {

bool is_no_whitespace(CodePoint point) {
  const utf8proc_category_t category = utf8proc_category(point);
  return (category < UTF8PROC_CATEGORY_ZS || category > UTF8PROC_CATEGORY_ZP) &&
         (point < '\t' || point > '\r') && point != 0x85;
}

/// Letters, digits, and the marks that are vowels. Their combining classes tell those from accents,
/// tone marks and viramas.
bool is_alphanumeric(CodePoint point) {
  const utf8proc_property_t& property = *utf8proc_get_property(point);
  if (property.category == UTF8PROC_CATEGORY_MN || property.category == UTF8PROC_CATEGORY_MC) {
    const auto rank = property.combining_class;
    return property.ignorable == 0 && (rank == 0 || (rank >= 10 && rank <= 103));
  }
  return property.category >= UTF8PROC_CATEGORY_LU && property.category <= UTF8PROC_CATEGORY_NO &&
         property.category != UTF8PROC_CATEGORY_ME;
}

/// The longest runs of characters that `belong` in a token.
std::vector<std::string_view> runs_of_characters(std::string_view text, bool (*belong)(CodePoint)) {
  std::vector<std::string_view> runs;
  const char* start = text.data();
  for (bool is_done = false; !is_done;) {
    const char* const end = text.data();
    is_done = text.empty();
    if (is_done || !belong(take_code_point(text))) {
      if (start != end) {
        runs.emplace_back(start, end);
      }
      start = text.data();
    }
  }
  return runs;
}

std::string lowercased(std::string_view word) {
  std::string lower;
  while (!word.empty()) {
    const CodePoint point = take_code_point(word);
    const bool is_final_sigma = point == U'Σ' && word.empty() && !lower.empty();
    append_code_point(lower, is_final_sigma ? CodePoint{U'ς'} : utf8proc_tolower(point));
  }
  return lower;
}

std::string stemmed(sb_stemmer& stemmer, std::string_view word) {
  const sb_symbol* const stem = sb_stemmer_stem(
      &stemmer, reinterpret_cast<const sb_symbol*>(word.data()), static_cast<int>(word.size()));
  if (stem == nullptr) {
    throw std::bad_alloc();
  }
  return {stem, stem + sb_stemmer_length(&stemmer)};
}

/// The part of a token that has an allowed length. It is empty if there is none.
std::string_view within_lengths(std::string_view token, const TokenRules& rules) {
  std::string_view rest = token;
  std::uint64_t length = 0;
  for (; !rest.empty() && length < rules.max_length; ++length) {
    take_code_point(rest);
  }
  const bool is_kept = length >= rules.min_length && (rest.empty() || rules.is_for_prefixes);
  return token.substr(0, is_kept ? token.size() - rest.size() : 0);
}

}  // namespace

void TokenRules::prepare_stop_words() {
  if (lowercases) {
    std::ranges::transform(stop_words, stop_words.begin(), lowercased);
  }
  std::ranges::sort(stop_words);
}

std::string spaced_tokens(std::string_view text, const TokenRules& rules) {
  const std::unique_ptr<sb_stemmer, decltype(&sb_stemmer_delete)> stemmer(
      rules.stem_language ? sb_stemmer_new(rules.stem_language->c_str(), "UTF_8") : nullptr,
      sb_stemmer_delete);
  if (rules.stem_language && !stemmer) {
    throw std::bad_alloc();
  }
  std::string tokens = " ";
  for (const std::string_view word : rules.splits_at_whitespace
                                         ? split_at_whitespace(text)
                                         : runs_of_characters(text, is_alphanumeric)) {
    std::string token = rules.lowercases ? lowercased(word) : std::string(word);
    if (rules.strips_accents && !is_ascii(token)) {
      token = without_accents(token);
    }
    if (std::ranges::binary_search(rules.stop_words, token)) {
      continue;
    }
    if (stemmer) {
      token = stemmed(*stemmer, token);
    }
    if (const std::string_view kept = within_lengths(token, rules); !kept.empty()) {
      tokens.append(kept).push_back(' ');
    }
  }
  return tokens;
}

std::vector<std::string_view> split_at_whitespace(std::string_view text) {
  return runs_of_characters(text, is_no_whitespace);
}

}  // namespace nearfield::collection
